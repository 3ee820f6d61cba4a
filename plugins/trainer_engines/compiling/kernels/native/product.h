// Products of small matrices on one thread, in GCC's and Clang's vector types.
#pragma once
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#if defined(__AVX512F__)
constexpr long LANES = 16, SUMS = 24;
#elif defined(__AVX__)
constexpr long LANES = 8, SUMS = 12;
#else
constexpr long LANES = 4, SUMS = 12;
#endif
// Rows that are read or written as vectors have a multiple of this length, or that much to spare.
constexpr long WIDEST = 16;

// Its tensors are contiguous: the inputs, and then the results, which start with any values.
#define KERNEL(name) \
  extern "C" __attribute__((visibility("default"))) void trainer_##name(float** tensors, const Sizes& n)

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

inline Floats& at(const float* place) { return *(Floats*)place; }

inline long rounded_up(long number, long step) { return (number + step - 1) / step * step; }

inline void copy(float* to, const float* from, long count) { std::memcpy(to, from, 4 * count); }

// Memory in which no vector straddles two lines of the cache. It starts with any values.
struct Scratch {
  static constexpr std::align_val_t LINE{64};
  const long count;
  float* const first = (float*)operator new(4 * count, LINE);
  explicit Scratch(long count) : count(count) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { operator delete(first, LINE); }
  void clear() { std::fill_n(first, count, 0.f); }
};

struct Rows {
  float* first;
  long stride;
  float* operator[](long row) const { return first + row * stride; }
  Rows from(long row, long column) const { return {(*this)[row] + column, stride}; }
};

// A sum runs over `count` terms. From one to the next, the two factors move by so many floats.
struct Run {
  long count, left, right;
};

// out[r][c] is the sum of left[r][i] * right[j + c], for the places i and j of two nested runs.
struct Product {
  Rows left;
  const float* right;
  Rows out;
  Run inner, outer = {1, 0, 0};
  bool adds = false;

  void compute(long rows, long columns) const {
    long column = 0;
    if constexpr (SUMS > 12)  // With fewer registers, the factors would push out the sums.
      for (; columns - column > 3 * LANES; column += 4 * LANES) strip<4>(rows, column);
    for (; columns - column > LANES; column += 2 * LANES) strip<2>(rows, column);
    if (column < columns) strip<1>(rows, column);
  }

  template <long VECTORS>
  void strip(long rows, long column) const {
    constexpr long MOST = std::min(SUMS / VECTORS, 12L);
    const long tiles = (rows + MOST - 1) / MOST;
    for (long tile = 0, row = 0; tile < tiles; tile++) {
      const long count = (rows - row) / (tiles - tile);
      in_registers<MOST, VECTORS>(row, count, column);
      row += count;
    }
  }

  template <long ROWS, long VECTORS>
  void in_registers(long row, long count, long column) const {
    if constexpr (ROWS > 1)
      if (count < ROWS) return in_registers<ROWS - 1, VECTORS>(row, count, column);
    Floats sums[ROWS][VECTORS] = {};
    for (long round = 0; round < outer.count; round++) {
      const float *a = left[row] + round * outer.left, *b = right + round * outer.right + column;
#pragma GCC unroll 2
      for (long term = 0; term < inner.count; term++, a += inner.left, b += inner.right)
#pragma GCC unroll 12
        for (long r = 0; r < ROWS; r++)
#pragma GCC unroll 4
          for (long v = 0; v < VECTORS; v++) sums[r][v] += a[r * left.stride] * at(b + v * LANES);
    }
    const Rows places = out.from(row, column);
    const bool is_added = adds;
#pragma GCC unroll 12
    for (long r = 0; r < ROWS; r++)
#pragma GCC unroll 4
      for (long v = 0; v < VECTORS; v++) {
        Floats& place = at(places[r] + v * LANES);
        place = is_added ? place + sums[r][v] : sums[r][v];
      }
  }
};

// Calls work(number, first, end) for each of so many parts of the samples.
// The parts alone decide the result, whichever thread takes one.
template <class Work>
void in_parts(long samples, long parts, Work work) {
  // A thread's first part is always the same, and so finds its data in that core's cache.
  std::atomic<long> taken = 0;
#pragma omp parallel
  for (long part = omp_get_thread_num(); part < parts; part = omp_get_num_threads() + taken++)
    work(part, samples * part / parts, samples * (part + 1) / parts);
}
