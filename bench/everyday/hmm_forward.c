/* The forward pass of a hidden Markov model. */
#include "harness.h"

KERNEL void kernel(int T, int S, const double *A, const double *B, const int *seen, double *alpha) {
  for (int t = 1; t < T; t++)
    for (int j = 0; j < S; j++) {
      double s = 0;
      for (int i = 0; i < S; i++) s += alpha[(t - 1) * S + i] * A[i * S + j];
      alpha[t * S + j] = s * B[j * 8 + seen[t]];
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int T = h_size(2001, 17), S = h_size(250, 41), *seen = h_alloc(T, 4);
  double *A = h_doubles(S * S, 0, 2.0 / S), *B = h_doubles(S * 8, 0.9, 1.1), *alpha = h_doubles(T * S, 0, 1);
  for (int t = 0; t < T; t++) seen[t] = h_rand() % 8;
  h_start();
  kernel(T, S, A, B, seen, alpha);
  h_stop();
  h_hash(alpha, (size_t)T * S * sizeof *alpha);
  return h_finish();
}
