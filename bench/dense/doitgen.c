/* Multiplies each fibre of a tensor by a matrix, in place, through a work vector. */
#include "../harness.h"

enum { A = SIZE(150, 7), B = SIZE(140, 29), N = SIZE(160, 43) };
#define T(i, j, k) AT3(T, b, n, i, j, k)
#define W(i, j) AT(W, n, i, j)

KERNEL void kernel(int a, int b, int n, real CUBE(T, DIM(B, b), DIM(N, n)), real MATRIX(W, DIM(N, n)),
                   real *work) {
  for (int x = 0; x < a; x++)
    for (int y = 0; y < b; y++) {
      for (int j = 0; j < n; j++) {
        work[j] = 0;
        for (int k = 0; k < n; k++) work[j] += T(x, y, k) * W(k, j);
      }
      for (int j = 0; j < n; j++) T(x, y, j) = work[j];
    }
}

int main(void) {
  void *T = reals(A * B * N), *W = reals(N * N), *work = reals(N);
  TIMED(kernel(ARG(A), ARG(B), ARG(N), T, W, work));
  hash(T, A * B * N);
  hash(work, N);
  return finish();
}
