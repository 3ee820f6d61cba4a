// 3x3 convolutions by Winograd's F(2x2, 3x3): 16 products for four cells, in place of 36.
// Larger tiles would save more, but a cell would then take on the rounding of far ones.
// Channels lie innermost, and they and the filters are a multiple of 16.
#include "product.h"

// So many tiles are worked on together.
constexpr long BLOCK = 48;

struct Sizes {
  long samples, height, width, channels, filters, padding, parts;
  long out_height() const { return height + 2 * padding - 2; }
  long out_width() const { return width + 2 * padding - 2; }
  long down() const { return (out_height() + 1) / 2; }
  long across() const { return (out_width() + 1) / 2; }
  long tiles() const { return samples * down() * across(); }
};

struct Images {
  float* first;
  long height, width, channels, padding;

  // The cells of a tile, row by row. One that is outside the image is `nowhere`.
  template <long SIDE>
  void find(float** cells, long tile, const Sizes& n, float* nowhere) const {
    const long line = tile / n.across(), sample = line / n.down();
    const long top = 2 * (line % n.down()) - padding, left = 2 * (tile % n.across()) - padding;
    for (long y = top; y < top + SIDE; y++)
      for (long x = left; x < left + SIDE; x++) {
        const bool inside = 0 <= y && y < height && 0 <= x && x < width;
        *cells++ = inside ? first + ((sample * height + y) * width + x) * channels : nowhere;
      }
  }
};

// For each of the 16 points, a row for each tile of a block.
struct Points {
  long width, stride = BLOCK * width + WIDEST;
  std::vector<float> memory = std::vector<float>(16 * stride), spare = std::vector<float>(width);
  float* of(long point, long tile = 0) { return memory.data() + point * stride + tile * width; }
};

// Applies `line`, which makes TO values of FROM, down the columns and then along the rows.
template <long FROM, long TO, class Line>
static inline void transform(float** from, float** to, long width, Line line) {
  for (long c = 0; c < width; c += LANES) {
    Floats given[FROM], half[FROM][TO], result[TO];
    for (long x = 0; x < FROM; x++) {
      for (long y = 0; y < FROM; y++) given[y] = at(from[y * FROM + x] + c);
      line(given, half[x]);
    }
    for (long y = 0; y < TO; y++) {
      for (long x = 0; x < FROM; x++) given[x] = half[x][y];
      line(given, result);
      for (long x = 0; x < TO; x++) at(to[y * TO + x] + c) = result[x];
    }
  }
}

template <long SIDE, class Line>
static void spread(const Images& images, Points& points, long first, long count, const Sizes& n, Line line) {
  for (long tile = 0; tile < count; tile++) {
    float *cells[SIDE * SIDE], *rows[16];
    images.find<SIDE>(cells, first + tile, n, points.spare.data());
    for (long point = 0; point < 16; point++) rows[point] = points.of(point, tile);
    transform<SIDE, 4>(cells, rows, points.width, line);
  }
}

constexpr auto of_input = [](const Floats* d, Floats* v) {
  v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[1] - d[3];
};
constexpr auto of_gradient = [](const Floats* g, Floats* m) {
  m[0] = g[0], m[1] = g[0] + g[1], m[2] = g[0] - g[1], m[3] = -g[1];
};
constexpr auto to_result = [](const Floats* m, Floats* y) {
  y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] - m[3];
};

// The weights are [point][channel][filter].
extern "C" void convolve(float* x, float* weights, float* y, const Sizes& n) {
  const Images inputs = {x, n.height, n.width, n.channels, n.padding};
  const Images outputs = {y, n.out_height(), n.out_width(), n.filters, 0};
  in_parts(n.tiles(), n.parts, [&](long, long first, long end) {
    Points given{n.channels}, sums{n.filters};
    for (long start = first; start < end; start += BLOCK) {
      const long count = std::min(BLOCK, end - start);
      spread<4>(inputs, given, start, count, n, of_input);
      for (long point = 0; point < 16; point++) {
        const Rows left = {given.of(point), n.channels}, out = {sums.of(point), n.filters};
        const float* const right = weights + point * n.channels * n.filters;
        Product{left, right, out, {n.channels, 1, n.filters}}.compute(count, n.filters);
      }
      for (long tile = 0; tile < count; tile++) {
        float *rows[16], *cells[4];
        for (long point = 0; point < 16; point++) rows[point] = sums.of(point, tile);
        outputs.find<2>(cells, start + tile, n, sums.spare.data());
        transform<4, 2>(rows, cells, n.filters, to_result);
      }
    }
  });
}

// Each part adds to its own [point][channel][filter].
extern "C" void convolution_weights(float* x, float* dy, float* dweights, const Sizes& n) {
  const Images inputs = {x, n.height, n.width, n.channels, n.padding};
  const Images outputs = {dy, n.out_height(), n.out_width(), n.filters, 0};
  in_parts(n.tiles(), n.parts, [&](long part, long first, long end) {
    Points given{n.channels}, gradients{n.filters};
    for (long start = first; start < end; start += BLOCK) {
      const long count = std::min(BLOCK, end - start);
      spread<4>(inputs, given, start, count, n, of_input);
      spread<2>(outputs, gradients, start, count, n, of_gradient);
      for (long point = 0; point < 16; point++) {
        const Rows sums = Rows{dweights, n.filters}.from((part * 16 + point) * n.channels, 0);
        const Run tiles = {count, n.channels, n.filters};
        Product{{given.of(point), 1}, gradients.of(point), sums, tiles, {1, 0, 0}, true}.compute(
            n.channels, n.filters);
      }
    }
  });
}
