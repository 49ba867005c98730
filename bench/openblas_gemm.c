/* The work of dense/gemm.c through OpenBLAS, as the practical limit. Its bits differ. */
#include "harness.h"
#include <cblas.h>

enum { M = SIZE(1000, 75), N = SIZE(1100, 101), DEPTH = SIZE(1200, 290) };

int main(void) {
  double *C = reals(M * N), *A = reals(M * DEPTH), *B = reals(DEPTH * N);
  start();
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, N, DEPTH, 1.25, A, DEPTH, B, N, 0.75, C, N);
  stop();
  hash(C, M * N);
  return finish();
}
