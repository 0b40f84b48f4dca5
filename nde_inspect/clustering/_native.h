/* The two compiler hints that Cython has no words for. */
#include <limits.h> /* defines __GLIBC__ */

/* A function marked CLONED is built once for each width of vector, with all that it calls inlined, and the
   loader picks the widest that the CPU has. The builds do the same sums in the same order. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define CLONED __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define CLONED __attribute__((flatten, target_clones("avx2", "default")))
#else
#define CLONED __attribute__((flatten))
#endif
#define cloned_void CLONED void

typedef float *__restrict__ Floats;
typedef int *__restrict__ Ints;
