// The masks that torch's bernoulli_ draws from its Mersenne Twister, many numbers at a time.
#include <cstdint>

#include "product.h"

constexpr long WORDS = 624, SHIFT = 397, CHUNK = 2048;

// As torch.get_rng_state() begins.
struct State {
  uint64_t seed;
  int left, seeded;
  uint64_t next, words[WORDS];
};

struct Sizes {
  long count, threshold;
};

static inline uint32_t mixed(uint32_t high, uint32_t low, uint32_t far) {
  return far ^ (((high & 0x80000000u) | (low & 0x7fffffffu)) >> 1) ^ (-(low & 1) & 0x9908b0dfu);
}

static void twist(uint32_t* w) {
  for (long i = 0; i < WORDS - SHIFT; i++) w[i] = mixed(w[i], w[i + 1], w[i + SHIFT]);
  for (long i = WORDS - SHIFT; i < WORDS - 1; i++) w[i] = mixed(w[i], w[i + 1], w[i + SHIFT - WORDS]);
  w[WORDS - 1] = mixed(w[WORDS - 1], w[0], w[SHIFT - 1]);
}

static inline uint32_t tempered(uint32_t y) {
  y ^= y >> 11;
  y ^= (y << 7) & 0x9d2c5680u;
  y ^= (y << 15) & 0xefc60000u;
  return y ^ (y >> 18);
}

KERNEL(masks_draw) {
  State& state = *(State*)tensors[0];
  float* const out = tensors[1];
  uint32_t words[WORDS], drawn[2 * CHUNK];
  std::copy(state.words, state.words + WORDS, words);
  long unused = state.left - 1, next = state.next;
  for (long start = 0; start < n.count; start += CHUNK) {
    const long count = std::min(CHUNK, n.count - start);
    for (long filled = 0; filled < 2 * count;) {
      if (!unused) twist(words), unused = WORDS, next = 0;
      const long taken = std::min(unused, 2 * count - filled);
      for (long i = 0; i < taken; i++) drawn[filled + i] = tempered(words[next + i]);
      filled += taken, next += taken, unused -= taken;
    }
    for (long i = 0; i < count; i++)
      out[start + i] = (int64_t(drawn[2 * i] & 0x1fffff) << 32 | drawn[2 * i + 1]) < n.threshold;
  }
  std::copy(words, words + WORDS, state.words);
  state.left = unused + 1, state.next = next;
}
