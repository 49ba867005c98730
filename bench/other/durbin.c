/* The Levinson-Durbin recursion, for an autocorrelation that r gives after scaling. */
#include "../harness.h"

enum { N = SIZE(2000, 83) };

KERNEL void kernel(int n, real *r, real *a, real *next) {
  real error = 1, scale = 0.1 / n;
  for (int order = 0; order < n; order++) {
    real residual = r[order];
    for (int k = 0; k < order; k++) residual += a[k] * r[order - 1 - k];
    real reflection = -scale * residual / error;
    for (int k = 0; k < order; k++) next[k] = a[k] + reflection * a[order - 1 - k];
    for (int k = 0; k < order; k++) a[k] = next[k];
    a[order] = reflection;
    error *= 1 - reflection * reflection;
  }
}

int main(void) {
  void *r = reals(N), *a = reals(N), *next = reals(N);
  TIMED(kernel(ARG(N), r, a, next));
  hash(a, N);
  return finish();
}
