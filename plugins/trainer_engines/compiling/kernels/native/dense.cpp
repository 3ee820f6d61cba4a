// A product whose right side fits a core's own cache as it is, and so is not rearranged.
#include "product.h"

struct Sizes {
  long rows, depth, columns, row_stride, depth_stride, parts;
};

KERNEL(dense_product) {
  float *left = tensors[0], *right = tensors[1], *out = tensors[2];
  in_parts(n.rows, n.parts, [&](long, long first, long end) {
    const Rows own = Rows{left, n.row_stride}.from(first, 0);
    const Run terms = {n.depth, n.depth_stride, n.columns};
    Product{own, right, Rows{out, n.columns}.from(first, 0), terms}.compute(end - first, n.columns);
  });
}
