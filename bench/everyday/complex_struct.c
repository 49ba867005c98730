/* A product of matrices of complex numbers that are structs. */
#include "harness.h"

typedef struct {
  double re, im;
} Complex;

KERNEL void kernel(int n, const Complex *A, const Complex *B, Complex *C) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      Complex s = {0, 0};
      for (int k = 0; k < n; k++) {
        Complex a = A[i * n + k], b = B[k * n + j];
        s.re += a.re * b.re - a.im * b.im;
        s.im += a.re * b.im + a.im * b.re;
      }
      C[i * n + j] = s;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(501, 37);
  Complex *A = (Complex *)h_doubles(2 * n * n, -1, 1), *B = (Complex *)h_doubles(2 * n * n, -1, 1),
          *C = h_alloc(n * n, sizeof *C);
  h_start();
  kernel(n, A, B, C);
  h_stop();
  h_hash(C, (size_t)n * n * sizeof *C);
  return h_finish();
}
