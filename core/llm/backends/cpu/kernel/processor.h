// Whether this build can run here. It is the one function that is called before that is known.
#ifdef __x86_64__
#include <cpuid.h>

__attribute__((target("no-avx"))) EXPORT int supported(void) {
    unsigned eax, ebx, ecx, edx, saved;
    unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    __cpuid(0, eax, ebx, ecx, edx);
    if (eax < 7) return 0;
    __cpuid(1, eax, ebx, ecx, edx);
    if ((ecx & basic) != basic) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0)); // the registers that the system saves
    __cpuid_count(7, 0, eax, ebx, ecx, edx);
    int has = (saved & 0x6) == 0x6 && ebx & bit_AVX2;
#ifdef __AVX512BW__
    has = has && (saved & 0xe0) == 0xe0 && ebx & bit_AVX512F && ebx & bit_AVX512BW;
#endif
#ifdef __AVX512VNNI__
    has = has && ecx & bit_AVX512VNNI;
#endif
#ifdef __AVXVNNI__
    has = has && eax >= 1;
    __cpuid_count(7, 1, eax, ebx, ecx, edx);
    has = has && eax & bit_AVXVNNI;
#endif
    return has;
}
#else
EXPORT int supported(void) { return 1; } // Every 64-bit Arm processor has NEON.
#endif

#ifdef _WIN32
int DllMainCRTStartup(void *library, unsigned long reason, void *reserved) { return 1; }
#endif
