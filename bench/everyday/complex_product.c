/* A product of complex matrices.
 * Style: double, an array of structs, helpers that pass them by value. */
#include "harness.h"

typedef struct { double re, im; } Complex;

static Complex madd(Complex sum, Complex a, Complex b) {
  return (Complex){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

KERNEL void kernel(int n, Complex *c, const Complex *a, const Complex *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      Complex sum = {0, 0};
      for (int k = 0; k < n; k++) sum = madd(sum, a[i * n + k], b[k * n + j]);
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(601, 37);
  double *a = h_doubles(2 * n * n, -1, 1), *b = h_doubles(2 * n * n, -1, 1), *c = h_alloc(2 * n * n, sizeof *c);
  h_start();
  kernel(n, (Complex *)c, (Complex *)a, (Complex *)b);
  h_stop();
  h_hash(c, 2 * n * n * sizeof *c);
  return h_finish();
}
