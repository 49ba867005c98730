/* What C asks of a back end beyond arithmetic. Each part prints what it finds. */
#include <alloca.h>
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
static volatile int one = 1;

__attribute__((constructor(200))) static void second(void) { puts("second"); }
__attribute__((constructor(101))) static void first(void) { puts("first"); }
__attribute__((destructor)) static void last(void) { puts("last"); }
static void leaving(void) { puts("leaving"); }

extern int absent(void) __attribute__((weak));
int table[5] = {1, 2, 3}, *middle = &table[2];
extern int other_name[5] __attribute__((alias("table")));
static int seven(void) { return 7; }
static void *resolve(void) { return seven; }
int resolved(void) __attribute__((ifunc("resolve")));
static const struct { const char *name; int (*get)(void); long double weight; unsigned bits : 3; } rows[] = {{"a\1\\", seven, 1.1L, 5}, {0}};

APART static int interpret(const unsigned char *code) {
  static const void *const steps[] = {&&add, &&twice, &&stop};
  static const int distances[] = {&&add - &&add, &&twice - &&add, &&stop - &&add};
  int total = 1;
  goto *steps[*code++];
add:
  total += 3;
  goto *(&&add + distances[*code++]);
twice:
  total *= 2;
  goto *steps[*code++];
stop:
  return total;
}

APART static long classify(long x) {
  switch (x) {
  case -5 ... -2: return printf("negative ");
  case 0: return seven();
  case 1: case 3: case 9: return x * x;
  case 2: return printf("two ");
  case 4: x += one; /* falls through */
  case 5: return x + one;
  case 100: case 102: case 107: case 130: return -x;
  case 1L << 40: return 40;
  case INT64_MAX: return 63;
  default: return x / 3;
  }
}

APART static double sum(int n, ...) {
  va_list list, copy;
  va_start(list, n);
  va_copy(copy, list);
  double total = 0;
  for (int i = 0; i < n; i++) total += va_arg(list, int) * va_arg(list, double) + va_arg(list, long double);
  return total + va_arg(copy, int);
}

APART static long many(long a, long b, long c, long d, long e, long f, long g, long h) { return a + b * c - d + e * f - g * h; }
APART static long count_down(long n, long b, long c, long d, long e, long f, long g, long h) {
  if (!n) return many(n, b, c, d, e, f, g, h);
  __attribute__((musttail)) return count_down(n - one, c, b, d, e, f, h, g + 1);
}

APART static long on_the_stack(int n) {
  _Alignas(128) volatile char aligned[130];
  long total = (uintptr_t)aligned % 128;
  for (int round = 1; round < 400; round++) {
    volatile long row[n * round];
    row[0] = row[n * round - 1] = round;
    total += many(row[0], 1, 2, 3, 4, 5, row[n * round - 1], total % 7);
  }
  char *extra = memset(alloca(n * 1000), 2, n * 1000);
  return total + extra[n * 1000 - 1] + (aligned[129] = 1);
}

APART static int large_frame(void) {
  volatile char pages[100000];
  pages[0] = pages[99999] = 4;
  return pages[0] + pages[99999] + seven();
}

static jmp_buf back;
APART static void leap(int n) { longjmp(back, n); }
APART static int after_leaps(int kept) {
  int product = kept * 3;
  volatile int n = 0;
  if (setjmp(back) < 3) leap(many(++n, 0, kept, 0, 0, 0, 0, 0));
  return product + n;
}

_Thread_local int own = 5;
static _Thread_local long own_zeros[3];
static atomic_long shared;
static _Atomic double shared_real;
static atomic_uchar shared_byte;
static void *work(void *arg) {
  for (int i = 0; i < 20000; i++) {
    long seen = atomic_load(&shared);
    while (!atomic_compare_exchange_weak(&shared, &seen, seen + 2)) continue;
    atomic_fetch_sub(&shared, 1), shared_real += 0.5, own_zeros[2] += atomic_fetch_xor(&shared_byte, 1) < 2;
  }
  atomic_thread_fence(memory_order_seq_cst);
  return (void *)(own + own_zeros[2] + (long)arg);
}

int main(int argc, char **argv) {
  atexit(leaving);
  printf("%d %d %d %d %s %d %La\n", !absent, *middle, other_name[one], resolved(), rows[!one].name, rows[!one].bits, rows[!one].weight);
  printf("%d\n", interpret((unsigned char[]){0, 1, 1, 0, 0, 2}));
  for (long x = -7; x < 140; x++) printf("%ld ", classify(x));
  printf("%ld %ld\n", classify(1L << 40), classify(INT64_MAX));
  printf("%g\n", sum(9, 1, 1., 1.L, 2, 2., 2.L, 3, 3., 3.L, 4, 4., 4.L, 5, 5., 5.L, 6, 6., 6.L, 7, 7., 7.L, 8, 8., 8.L, 9, 9., 9.L));
  printf("%ld %ld %d %d\n", count_down(3000001, 1, 2, 3, 4, 5, 6, 7), on_the_stack(50 * one), large_frame(), after_leaps(one + 4));
  own = 100;
  pthread_t threads[3];
  for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, (void *)i);
  for (int i = 0; i < 3; i++) {
    void *result;
    pthread_join(threads[i], &result);
    printf("%ld ", (long)result);
  }
  printf("%d %ld %g %d\n", own, atomic_exchange(&shared, 0), shared_real, shared_byte);
  unsigned __int128 wide = ((unsigned __int128)0x123456789abcdefu << 61 | 77) * one;
  long double complex z = (1.5L + 2.0iL * one) * (one - 3.25iL);
  printf("%lu %La %La %La %a\n", (unsigned long)(wide / 1000003 % 999983), (long double)wide, creall(z), sqrtl(cimagl(-z)), fmod(one * 7.5, 2));
  printf("%d %s\n", argc, argv[argc - 1][0] == 'x' ? argv[argc - 1] : "");
}
