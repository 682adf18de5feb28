// Each processor's way to multiply bytes. All of them give the exact sum.
//
// dot:             add to each lane its four weights times four inputs.
// total:           the lanes' sums, after at most a chunk of inputs.
// VECTORS:         of weights, which a tile takes at once.
// SIGNED_WEIGHTS:  `dot` takes the weights themselves. Otherwise it takes their codes, and the sums are corrected.
// NARROW:          `dot` computes in 16 bits, so inputs.h keeps the inputs small enough for that.
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
enum { VECTORS = LANES / 4, SIGNED_WEIGHTS = 0, NARROW = 0 };
INLINE Ints total(int bits, Ints sums) { return sums; }
INLINE Ints dot(int bits, Ints sums, Ints weights, Ints inputs) {
#if LANES == 16
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)inputs);
#else
    return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)weights, (__m256i)inputs);
#endif
}

#elif defined(__AVX2__)
enum { VECTORS = 2, SIGNED_WEIGHTS = 0, NARROW = 1 };
INLINE Ints widened(__m256i pairs) { return (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)); }
INLINE Ints total(int bits, Ints sums) {
    if (bits < 8) sums = widened((__m256i)sums);
    return sums;
}
INLINE Ints dot(int bits, Ints sums, Ints weights, Ints inputs) {
    __m256i pairs = _mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs);
    if (bits < 8) sums = (Ints)_mm256_add_epi16((__m256i)sums, pairs);
    else sums += widened(pairs);
    __asm__("" : "+x"(sums)); // Otherwise the compiler puts the additions off, and runs out of registers.
    return sums;
}

#else
enum { VECTORS = 4, SIGNED_WEIGHTS = 1, NARROW = 0 };
INLINE Ints total(int bits, Ints sums) { return sums; }
INLINE Ints dot(int bits, Ints sums, Ints weights, Ints inputs) {
    int8x16_t w = (int8x16_t)weights, x = (int8x16_t)inputs;
#ifdef __ARM_FEATURE_DOTPROD
    return (Ints)vdotq_s32((int32x4_t)sums, w, x);
#else
    int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x));
    return (Ints)vpadalq_s16((int32x4_t)sums, pairs);
#endif
}
#endif

// Until `total`, each lane holds two sums of 16 bits.
INLINE int narrow_sums(int bits) { return NARROW && bits < 8; }

// Of a tile, so that its sums stay in registers. Of only 16, widening needs one, and so does unpacking.
INLINE int most_rows(int bits, int staged) { return LANES == 8 && (bits == 8 ? NARROW : !staged) ? ROWS - 1 : ROWS; }

// What `dot` takes for these codes.
INLINE Ints as_weights(int bits, Ints codes) {
    typedef uint8_t Codes __attribute__((vector_size(4 * LANES)));
    return (Ints)((Codes)codes - (uint8_t)(SIGNED_WEIGHTS * zero_code(bits)));
}
