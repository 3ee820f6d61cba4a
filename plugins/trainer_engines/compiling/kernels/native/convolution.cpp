// Convolutions on few channels, which lie innermost. A filter's row then meets one run of floats.
// Each thread has an image at a time in memory of its own, padded and with room for a last vector.
#include "product.h"

struct Sizes {
  long samples, height, width, channels, filters, rows, columns;
  long down, across, above, beside, out_height, out_width, parts;
  long line() const { return (width + 2 * beside) * channels; }
  long run() const { return columns * channels; }
  long result() const { return out_height * out_width * filters; }
};

struct Padded {
  const Sizes& n;
  Scratch memory{(n.height + 2 * n.above) * n.line() + WIDEST};
  explicit Padded(const Sizes& n) : n(n) { memory.clear(); }
  float* line(long y) { return memory.first + y * n.line(); }
  float* inside(long y) { return line(n.above + y) + n.beside * n.channels; }
  float* of(float* images, long sample, long y) {
    return images + (sample * n.height + y) * n.width * n.channels;
  }
  void read(float* images, long sample) {
    for (long y = 0; y < n.height; y++) copy(inside(y), of(images, sample, y), n.width * n.channels);
  }
  void write(float* images, long sample) {
    for (long y = 0; y < n.height; y++) copy(of(images, sample, y), inside(y), n.width * n.channels);
  }
};

// The weights are [row][run][filter], with the filters widened.
KERNEL(convolution_forward) {
  float *x = tensors[0], *weights = tensors[1], *y = tensors[2];
  const long wide = rounded_up(n.filters, WIDEST);
  in_parts(n.samples, n.parts, [&](long, long first, long end) {
    Padded image{n};
    Scratch memory(n.out_width * wide);
    const Rows sums = {memory.first, wide};
    const Run along = {n.run(), 1, wide}, down = {n.rows, n.line(), n.run() * wide};
    for (long sample = first; sample < end; sample++) {
      image.read(x, sample);
      for (long row = 0; row < n.out_height; row++) {
        const Rows cells = {image.line(row * n.down), n.across * n.channels};
        Product{cells, weights, sums, along, down}.compute(n.out_width, n.filters);
        const Rows out = Rows{y + sample * n.result(), n.filters}.from(row * n.out_width, 0);
        const float* const limit = y + end * n.result() - wide;
        for (long cell = 0; cell < n.out_width; cell++) {
          // A whole vector is faster, and what it spills is overwritten by the next.
          if (out[cell] > limit) copy(out[cell], sums[cell], n.filters);
          else for (long f = 0; f < n.filters; f += LANES) at(out[cell] + f) = at(sums[cell] + f);
        }
      }
    }
  });
}

// Each part fills its own [row][run][filter], with the filters widened.
KERNEL(convolution_weights) {
  float *x = tensors[0], *dy = tensors[1], *dweights = tensors[2];
  const long wide = rounded_up(n.filters, WIDEST);
  in_parts(n.samples, n.parts, [&](long part, long first, long end) {
    Padded image{n};
    Scratch gradient(n.result() + WIDEST);
    gradient.clear();
    const Run along = {n.out_width, n.across * n.channels, n.filters};
    const Run down = {n.out_height, n.down * n.line(), n.out_width * n.filters};
    for (long sample = first; sample < end; sample++) {
      image.read(x, sample);
      copy(gradient.first, dy + sample * n.result(), n.result());
      for (long row = 0; row < n.rows; row++) {
        const Rows sums = Rows{dweights, wide}.from((part * n.rows + row) * n.run(), 0);
        const bool adds = sample > first;
        Product{{image.line(row), 1}, gradient.first, sums, along, down, adds}.compute(n.run(), n.filters);
      }
    }
  });
}

// The weights are [row][filter][run], with the runs widened by zeros.
KERNEL(convolution_inputs) {
  float *dy = tensors[0], *weights = tensors[1], *dx = tensors[2];
  const long wide = rounded_up(n.run(), WIDEST);
  in_parts(n.samples, n.parts, [&](long, long first, long end) {
    Padded image{n};
    for (long sample = first; sample < end; sample++) {
      image.memory.clear();
      for (long y = 0; y < n.height + 2 * n.above; y++) {
        // The rows of the result that have seen this line, each with another row of the filter.
        const long lowest = std::max(0L, (y - n.rows + n.down) / n.down);
        const long count = std::min(y / n.down + 1, n.out_height) - lowest;
        const Rows cells = Rows{dy + sample * n.result(), n.filters}.from(lowest * n.out_width, 0);
        const float* const filter = weights + (y - lowest * n.down) * n.filters * wide;
        const Run down = {count, n.out_width * n.filters, -n.down * n.filters * wide};
        const Rows out = {image.line(y), n.across * n.channels};
        Product{cells, filter, out, {n.filters, 1, wide}, down, true}.compute(n.out_width, n.run());
      }
      image.write(dx, sample);
    }
  });
}
