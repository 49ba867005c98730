/* A second-order recursive smoothing filter, run both ways along rows and then along columns. */
#include "../harness.h"

enum { H = SIZE(4096, 45), W = SIZE(2160, 71) };
#define X(i, j) AT(X, w, i, j)
#define Y(i, j) AT(Y, w, i, j)
#define T(i, j) AT(T, w, i, j)

KERNEL void kernel(int h, int w, real gain, real near, real far, real MATRIX(X, DIM(W, w)),
                   real MATRIX(Y, DIM(W, w)), real MATRIX(T, DIM(W, w))) {
  for (int y = 0; y < h; y++) {
    real last = 0, before = 0;
    for (int x = 0; x < w; x++) {
      real value = gain * X(y, x) + near * last + far * before;
      T(y, x) = value, before = last, last = value;
    }
    last = before = 0;
    for (int x = w - 1; x >= 0; x--) {
      real value = gain * X(y, x) + near * last + far * before;
      T(y, x) += value, before = last, last = value;
    }
  }
  for (int x = 0; x < w; x++) {
    real last = 0, before = 0;
    for (int y = 0; y < h; y++) {
      real value = gain * T(y, x) + near * last + far * before;
      Y(y, x) = value, before = last, last = value;
    }
    last = before = 0;
    for (int y = h - 1; y >= 0; y--) {
      real value = gain * T(y, x) + near * last + far * before;
      Y(y, x) += value, before = last, last = value;
    }
  }
}

int main(void) {
  void *X = reals(H * W), *Y = reals(H * W), *T = reals(H * W);
  TIMED(kernel(ARG(H), ARG(W), 0.2, 0.9, -0.3, X, Y, T));
  hash(Y, H * W);
  return finish();
}
