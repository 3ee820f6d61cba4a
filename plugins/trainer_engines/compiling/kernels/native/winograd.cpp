// 3x3 convolutions by Winograd's method, on square tiles of the result.
// Channels lie innermost, and they and the filters are a multiple of 16.
#include "product.h"

// So many tiles are worked on together.
constexpr long BLOCK = 48;

// 16 products for 4 cells, in place of 36. A cell takes on no rounding from outside its window.
struct Small {
  static constexpr long TILE = 2, SIDE = 4;
  static void of_input(const Floats* d, Floats* v) {
    v[0] = d[2] - d[0], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
  }
  static void to_result(const Floats* m, Floats* y) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] + m[3];
  }
};

// 36 products for 16 cells, in place of 144. Its points are 0, A, -A, B, -B and infinity.
struct Large {
  static constexpr long TILE = 4, SIDE = 6;
  static constexpr float A = 0.625, B = 1.5, AA = A * A, BB = B * B;
  static void of_input(const Floats* d, Floats* v) {
    v[0] = AA * BB * d[0] + (d[4] - (AA + BB) * d[2]);
    pair(v + 1, d[4] - BB * d[2], A * (d[3] - BB * d[1]));
    pair(v + 3, d[4] - AA * d[2], B * (d[3] - AA * d[1]));
    v[5] = AA * BB * d[1] + (d[5] - (AA + BB) * d[3]);
  }
  static void of_gradient(const Floats* g, Floats* m) {
    m[0] = g[0], m[5] = g[3];
    pair(m + 1, g[0] + AA * g[2], A * (g[1] + AA * g[3]));
    pair(m + 3, g[0] + BB * g[2], B * (g[1] + BB * g[3]));
  }
  static void to_result(const Floats* m, Floats* y) {
    Floats a[2], b[2];
    pair(a, m[1], m[2]), pair(b, m[3], m[4]);
    y[0] = m[0] + a[0] + b[0], y[1] = A * a[1] + B * b[1];
    y[2] = AA * a[0] + BB * b[0], y[3] = m[5] + AA * A * a[1] + BB * B * b[1];
  }
  static void pair(Floats* out, Floats even, Floats odd) { out[0] = even + odd, out[1] = even - odd; }
};

struct Sizes {
  long samples, height, width, channels, filters, padding, tile, parts;
  long out_height() const { return height + 2 * padding - 2; }
  long out_width() const { return width + 2 * padding - 2; }
  long down() const { return (out_height() + tile - 1) / tile; }
  long across() const { return (out_width() + tile - 1) / tile; }
  long tiles() const { return samples * down() * across(); }
};

// Walks through the tiles of some images. A cell that is outside its image lies in `nowhere`.
template <long SIDE>
struct Tiles {
  float* const images;
  const long height, width, channels, padding;
  const Sizes& n;
  long sample = 0, row = 0, column = 0;
  const long down = n.down(), across = n.across();
  Scratch nowhere{channels};
  float* cells[SIDE * SIDE];

  void start_at(long tile) {
    sample = tile / across / down, row = tile / across % down, column = tile % across;
    nowhere.clear();
  }

  // Its cells, row by row.
  float** next() {
    const long top = n.tile * row - padding, left = n.tile * column - padding;
    const long corner = ((sample * height + top) * width + left) * channels;
    for (long y = 0; y < SIDE; y++)
      for (long x = 0; x < SIDE; x++) {
        const bool inside = 0 <= top + y && top + y < height && 0 <= left + x && left + x < width;
        cells[y * SIDE + x] = inside ? images + corner + (y * width + x) * channels : nowhere.first;
      }
    if (++column == across) column = 0, row++;
    if (row == down) row = 0, sample++;
    return cells;
  }
};

// For each point, a row for each tile of a block.
struct Points {
  const long count, width, stride = BLOCK * width + WIDEST;
  Scratch memory{count * stride};
  Rows of_tile(long tile) const { return {memory.first + tile * width, stride}; }
  Rows of_point(long point) const { return {memory.first + point * stride, width}; }
};

// Applies `line`, which makes TO values of FROM, down the columns and then along the rows.
template <long FROM, long TO, auto line, class From, class To>
static inline void transform(const From from, const To to, long width) {
  for (long c = 0; c < width; c += LANES) {
    Floats given[FROM], half[FROM][TO], result[TO];
#pragma GCC unroll 6
    for (long x = 0; x < FROM; x++) {
#pragma GCC unroll 6
      for (long y = 0; y < FROM; y++) given[y] = at(from[y * FROM + x] + c);
      line(given, half[x]);
    }
#pragma GCC unroll 6
    for (long y = 0; y < TO; y++) {
#pragma GCC unroll 6
      for (long x = 0; x < FROM; x++) given[x] = half[x][y];
      line(given, result);
#pragma GCC unroll 6
      for (long x = 0; x < TO; x++) at(to[y * TO + x] + c) = result[x];
    }
  }
}

template <class Method>
static void convolve_by(float* x, float* weights, float* y, const Sizes& n) {
  constexpr long TILE = Method::TILE, SIDE = Method::SIDE;
  in_parts(n.tiles(), n.parts, [&](long, long first, long end) {
    Tiles<SIDE> inputs{x, n.height, n.width, n.channels, n.padding, n};
    Tiles<TILE> outputs{y, n.out_height(), n.out_width(), n.filters, 0, n};
    const Points given{SIDE * SIDE, n.channels}, sums{SIDE * SIDE, n.filters};
    inputs.start_at(first), outputs.start_at(first);
    for (long start = first; start < end; start += BLOCK) {
      const long count = std::min(BLOCK, end - start);
      for (long tile = 0; tile < count; tile++)
        transform<SIDE, SIDE, Method::of_input>(inputs.next(), given.of_tile(tile), n.channels);
      for (long point = 0; point < given.count; point++) {
        const float* const right = weights + point * n.channels * n.filters;
        const Run channels = {n.channels, 1, n.filters};
        Product{given.of_point(point), right, sums.of_point(point), channels}.compute(count, n.filters);
      }
      for (long tile = 0; tile < count; tile++)
        transform<SIDE, TILE, Method::to_result>(sums.of_tile(tile), outputs.next(), n.filters);
    }
  });
}

// The weights are [point][channel][filter].
KERNEL(winograd_forward) {
  float *x = tensors[0], *weights = tensors[1], *y = tensors[2];
  (n.tile == Small::TILE ? convolve_by<Small> : convolve_by<Large>)(x, weights, y, n);
}

// Each part fills its own [point][channel][filter].
KERNEL(winograd_weights) {
  float *x = tensors[0], *dy = tensors[1], *dweights = tensors[2];
  constexpr long TILE = Large::TILE, SIDE = Large::SIDE;
  in_parts(n.tiles(), n.parts, [&](long part, long first, long end) {
    Tiles<SIDE> inputs{x, n.height, n.width, n.channels, n.padding, n};
    Tiles<TILE> outputs{dy, n.out_height(), n.out_width(), n.filters, 0, n};
    const Points given{SIDE * SIDE, n.channels}, gradients{SIDE * SIDE, n.filters};
    inputs.start_at(first), outputs.start_at(first);
    // Even a part without tiles has a block, which leaves zeros.
    for (long start = first; start < end || start == first; start += BLOCK) {
      const long count = std::min(BLOCK, end - start);
      for (long tile = 0; tile < count; tile++) {
        transform<SIDE, SIDE, Large::of_input>(inputs.next(), given.of_tile(tile), n.channels);
        transform<TILE, SIDE, Large::of_gradient>(outputs.next(), gradients.of_tile(tile), n.filters);
      }
      for (long point = 0; point < given.count; point++) {
        const Rows left = {given.of_point(point).first, 1};
        const Rows sums = Rows{dweights, n.filters}.from((part * given.count + point) * n.channels, 0);
        const Run tiles = {count, n.channels, n.filters};
        Product{left, gradients.of_point(point).first, sums, tiles, {1, 0, 0}, start > first}.compute(
            n.channels, n.filters);
      }
    }
  });
}
