/* A sparse matrix in compressed rows times a dense one. */
#include "harness.h"

KERNEL void kernel(int n, int m, const int *restrict start, const int *restrict column, const float *restrict value,
                   const float *restrict dense, float *restrict out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      float sum = 0;
      for (int k = start[i]; k < start[i + 1]; k++) sum += value[k] * dense[column[k] * m + j];
      out[i * m + j] = sum;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(20011, 53), m = h_size(200, 75), *start = h_alloc(n + 1, 4), *column = h_alloc(40 * n, 4);
  for (int i = 0; i < n; i++) start[i + 1] = start[i] + h_rand() % 40;
  for (int k = 0; k < start[n]; k++) column[k] = h_rand() % n;
  float *value = h_floats(40 * n, -1, 1), *dense = h_floats(n * m, -1, 1), *out = h_alloc(n * m, 4);
  h_start();
  kernel(n, m, start, column, value, dense, out);
  h_stop();
  h_hash(out, (size_t)n * m * sizeof *out);
  return h_finish();
}
