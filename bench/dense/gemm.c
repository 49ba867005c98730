/* C = alpha A B + beta C. -DORDER=KJI, say, picks the order of the three loops. */
#include "../harness.h"

enum { M = SIZE(1000, 75), N = SIZE(1100, 101), DEPTH = SIZE(1200, 290) };
#define C(i, j) AT(C, n, i, j)
#define A(i, j) AT(A, depth, i, j)
#define B(i, j) AT(B, n, i, j)

KERNEL void kernel(int m, int n, int depth, real alpha, real beta, real MATRIX(C, DIM(N, n)),
                   real MATRIX(A, DIM(DEPTH, depth)), real MATRIX(B, DIM(N, n))) {
#define LOOP_I for (int i = 0; i < m; i++)
#define LOOP_J for (int j = 0; j < n; j++)
#define LOOP_K for (int k = 0; k < depth; k++)
#define IJK LOOP_I LOOP_J LOOP_K
#define IKJ LOOP_I LOOP_K LOOP_J
#define JIK LOOP_J LOOP_I LOOP_K
#define JKI LOOP_J LOOP_K LOOP_I
#define KIJ LOOP_K LOOP_I LOOP_J
#define KJI LOOP_K LOOP_J LOOP_I
#ifdef ORDER
  LOOP_I LOOP_J C(i, j) *= beta;
  ORDER C(i, j) += alpha * A(i, k) * B(k, j);
#else
  LOOP_I {
    LOOP_J C(i, j) *= beta;
    LOOP_K LOOP_J C(i, j) += alpha * A(i, k) * B(k, j);
  }
#endif
}

int main(void) {
  void *C = reals(M * N), *A = reals(M * DEPTH), *B = reals(DEPTH * N);
  TIMED(kernel(ARG(M), ARG(N), ARG(DEPTH), 1.25, 0.75, C, A, B));
  hash(C, M * N);
  return finish();
}
