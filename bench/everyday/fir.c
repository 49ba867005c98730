/* One long FIR filter. */
#include "harness.h"

KERNEL void kernel(long n, int taps, const double *x, const double *h, double *y) {
  for (long i = 0; i < n; i++) {
    double s = 0;
    for (int k = 0; k < taps && k <= i; k++) s += h[k] * x[i - k];
    y[i] = s;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(1000003, 301), taps = h_size(127, 13);
  double *x = h_doubles(n, -1, 1), *h = h_doubles(taps, -1, 1), *y = h_alloc(n, 8);
  h_start();
  kernel(n, taps, x, h, y);
  h_stop();
  h_hash(y, (size_t)n * sizeof *y);
  return h_finish();
}
