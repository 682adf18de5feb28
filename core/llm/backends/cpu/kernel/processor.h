// Whether this build can run here. It is the one function that is called before that is known.
// The kernel links to nothing, so library.py passes it the system's function that it must ask.
#ifdef __x86_64__
#include <cpuid.h>

__attribute__((target("no-avx"))) EXPORT int supported(long (*syscall)(long, ...)) {
    unsigned eax, ebx, ecx, edx, saved;
    unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    __cpuid(0, eax, ebx, ecx, edx);
    if (eax < 7) return 0;
    __cpuid(1, eax, ebx, ecx, edx);
    if ((ecx & basic) != basic) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0)); // the registers that the system saves
    __cpuid_count(7, 0, eax, ebx, ecx, edx);
    int has = (saved & 0x6) == 0x6 && ebx & bit_AVX2;
#ifdef __AVX512VNNI__
    has = has && (saved & 0xe0) == 0xe0 && ebx & bit_AVX512F && ebx & bit_AVX512BW && ecx & bit_AVX512VNNI;
#endif
#ifdef __AMX_INT8__
    enum { AMX_TILE_AND_INT8 = 3 << 24, TILE_REGISTERS = 3 << 17 };
    has = has && (edx & AMX_TILE_AND_INT8) == AMX_TILE_AND_INT8 && (saved & TILE_REGISTERS) == TILE_REGISTERS;
#ifdef __linux__
    enum { ARCH_PRCTL = 158, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    has = has && syscall(ARCH_PRCTL, (long)REQUEST_PERMISSION, (long)TILE_DATA) == 0;
#endif
#endif
#ifdef __AVXVNNI__
    has = has && eax >= 1;
    __cpuid_count(7, 1, eax, ebx, ecx, edx);
    has = has && eax & bit_AVXVNNI;
#endif
    return has;
}
#else
#if defined(__APPLE__)
typedef int Ask(const char *name, void *value, size_t *size, void *new_value, size_t new_size); // sysctlbyname
INLINE int has_feature(Ask *ask, const char *name) {
    int value = 0;
    size_t size = sizeof value;
    return ask(name, &value, &size, 0, 0) == 0 && value;
}
#define HAS_DOTPROD has_feature(ask, "hw.optional.arm.FEAT_DotProd")
#define HAS_I8MM has_feature(ask, "hw.optional.arm.FEAT_I8MM")
#elif defined(_WIN32)
typedef int Ask(unsigned feature); // IsProcessorFeaturePresent
#define HAS_DOTPROD ask(43)
#define HAS_I8MM ask(66)
#else
typedef unsigned long Ask(unsigned long entry); // getauxval, for AT_HWCAP and AT_HWCAP2
#define HAS_DOTPROD (ask(16) >> 20 & 1)
#define HAS_I8MM (ask(26) >> 13 & 1)
#endif

EXPORT int supported(Ask *ask) {
    int has = 1; // Every 64-bit Arm processor has NEON.
#ifdef __ARM_FEATURE_DOTPROD
    has = has && HAS_DOTPROD;
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
    has = has && HAS_I8MM;
#endif
    return has;
}
#endif

#ifdef _WIN32
int DllMainCRTStartup(void *library, unsigned long reason, void *reserved) { return 1; }
#endif
