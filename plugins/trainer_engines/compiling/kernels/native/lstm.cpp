// The steps of an LSTM. Each thread takes some samples through all of them, and never waits.
// A row of the tape has a 1 for the bias, a sample's input, the h and c that it meets, and its gates.
#include "product.h"

// The weights' gradients take so many rows at once, since adding to them sweeps the cache.
constexpr long GATHERED = 128;

typedef int Integers __attribute__((vector_size(4 * LANES)));

// exp(x) - 1, which keeps the digits of a small tanh.
static inline Floats exp_minus_one(Floats x) {
  const Floats zero = {}, limit = zero + 87;
  x = x > limit ? limit : x < -limit ? -limit : x;
  const Floats n = (x * 1.44269504f + 12582912.f) - 12582912.f;  // That sum rounds it.
  const Floats r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
  Floats series = zero + 1.f / 5040;
#pragma GCC unroll 6
  for (float term : {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 0.5f, 1.f}) series = series * r + term;
  const Floats power = (Floats)((__builtin_convertvector(n, Integers) + 127) << 23);
  return power * (series * r) + (power - 1);
}

static inline Floats sigmoid(Floats x) { return 1 / (2 + exp_minus_one(-x)); }

static inline Floats tanh_of(Floats x) {
  const Floats e = exp_minus_one(2 * x);
  return e / (e + 2);
}

// The weights come in panels of some columns, each of which stays in the cache.
struct Panels {
  const float* first;
  long panel, depth, width;
  void multiply(Rows left, Rows out, long rows) const {
    for (long column = 0; column < width; column += panel)
      Product{left, first + column * depth, out.from(0, column), {depth, 1, panel}}.compute(
          rows, std::min(panel, width - column));
  }
};

struct Sizes {
  long steps, samples, inputs, units, panel, parts, wants_dx;
  long h() const { return rounded_up(1 + inputs, WIDEST); }
  long c() const { return h() + units; }
  long gates() const { return c() + units; }
  long row() const { return gates() + 4 * units; }
};

KERNEL(lstm_forward) {
  float *x = tensors[0], *h0 = tensors[1], *c0 = tensors[2], *panels = tensors[3], *tape = tensors[4];
  const long units = n.units, h = n.h(), c = n.c(), unread = h - 1 - n.inputs;
  in_parts(n.samples, n.parts, [&](long, long first, long end) {
    const Rows rows = {tape, n.row()};
    for (long s = first; s < end; s++) {
      copy(rows[s] + h, h0 + s * units, units);
      copy(rows[s] + c, c0 + s * units, units);
    }
    for (long t = 0; t < n.steps; t++) {
      const long start = t * n.samples + first, count = end - first;
      const Rows now = rows.from(start, 0), next = now.from(n.samples, 0);
      for (long s = 0; s < count; s++) {
        now[s][unread] = 1;
        copy(now[s] + unread + 1, x + (start + s) * n.inputs, n.inputs);
      }
      const Rows gates = now.from(0, n.gates());
      Panels{panels, n.panel, c - unread, 4 * units}.multiply(now.from(0, unread), gates, count);
      for (long s = 0; s < count; s++)
        for (long u = 0; u < units; u += LANES) {
          float* const gate = gates[s] + u;
          const Floats admit = sigmoid(at(gate)), forget = sigmoid(at(gate + units));
          const Floats candidate = tanh_of(at(gate + 2 * units)), emit = sigmoid(at(gate + 3 * units));
          const Floats cell = forget * at(now[s] + c + u) + admit * candidate;
          at(gate) = admit, at(gate + units) = forget;
          at(gate + 2 * units) = candidate, at(gate + 3 * units) = emit;
          at(next[s] + h + u) = emit * tanh_of(cell);
          at(next[s] + c + u) = cell;
        }
    }
  });
}

// The panels give the gradient of h and then, if it is wanted, that of the input.
// `carried` and `dc` go from the last state's gradients to the first one's.
KERNEL(lstm_backward) {
  float *dy = tensors[0], *last_dh = tensors[1], *last_dc = tensors[2], *panels = tensors[3];
  float *tape = tensors[4], *carried = tensors[5], *dc = tensors[6], *dweights = tensors[7];
  float* const dx = n.wants_dx ? tensors[8] : nullptr;
  const long units = n.units, c = n.c(), unread = n.h() - 1 - n.inputs, depth = c - unread;
  const long wanted = units + (dx ? n.inputs : 0), stride = 4 * units + WIDEST;
  in_parts(n.samples, n.parts, [&](long part, long first, long end) {
    const long count = end - first, group = std::max(1L, GATHERED / count);
    Scratch memory(group * count * stride);
    const Rows of_c = Rows{dc, units}.from(first, 0);
    const Rows of_h = Rows{carried, rounded_up(wanted, WIDEST)}.from(first, 0);
    const Rows sums = {dweights + part * depth * 4 * units, 4 * units};
    for (long s = 0; s < count; s++) {
      copy(of_h[s], last_dh + (first + s) * units, units);
      copy(of_c[s], last_dc + (first + s) * units, units);
    }
    for (long t = n.steps - 1; t >= 0; t--) {
      const long start = t * n.samples + first;
      const Rows now = Rows{tape, n.row()}.from(start, 0), next = now.from(n.samples, 0);
      const Rows dgates = Rows{memory.first, stride}.from(t % group * count, 0);
      for (long s = 0; s < count; s++)
        for (long u = 0; u < units; u += LANES) {
          const float* const gate = now[s] + n.gates() + u;
          const Floats admit = at(gate), forget = at(gate + units), candidate = at(gate + 2 * units);
          const Floats emit = at(gate + 3 * units), shown = tanh_of(at(next[s] + c + u));
          const Floats dh = at(of_h[s] + u) + at(dy + (start + s) * units + u);
          const Floats dcell = at(of_c[s] + u) + dh * emit * (1 - shown * shown);
          at(dgates[s] + u) = dcell * candidate * admit * (1 - admit);
          at(dgates[s] + units + u) = dcell * at(now[s] + c + u) * forget * (1 - forget);
          at(dgates[s] + 2 * units + u) = dcell * admit * (1 - candidate * candidate);
          at(dgates[s] + 3 * units + u) = dh * shown * emit * (1 - emit);
          at(of_c[s] + u) = dcell * forget;
        }
      Panels{panels, n.panel, 4 * units, wanted}.multiply(dgates, of_h, count);
      for (long s = 0; dx && s < count; s++) copy(dx + (start + s) * n.inputs, of_h[s] + units, n.inputs);
      if (t % group) continue;
      const Run samples = {count, n.row(), stride};
      const Run steps = {std::min(group, n.steps - t), n.samples * n.row(), count * stride};
      const bool adds = t + group < n.steps;
      Product{{now[0] + unread, 1}, dgates[0], sums, samples, steps, adds}.compute(depth, 4 * units);
    }
  });
}
