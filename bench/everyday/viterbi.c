/* The forward pass of Viterbi decoding, with back pointers.
 * Style: float, an indirect read, argmax by if. */
#include "harness.h"

KERNEL void kernel(int steps, int states, int symbols, const int *seen, const float *move, const float *emit,
                   float *score, short *back) {
  for (int t = 1; t < steps; t++)
    for (int to = 0; to < states; to++) {
      float best = -1e30f;
      int arg = 0;
      for (int from = 0; from < states; from++) {
        float candidate = score[(t - 1) * states + from] + move[from * states + to];
        if (candidate > best) best = candidate, arg = from;
      }
      score[t * states + to] = best + emit[to * symbols + seen[t]];
      back[t * states + to] = arg;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(3001, 21), states = h_size(251, 37), symbols = h_size(31, 7);
  int *seen = h_alloc(steps, sizeof *seen);
  for (int t = 0; t < steps; t++) seen[t] = h_rand() % symbols;
  float *move = h_floats(states * states, -5, 0), *emit = h_floats(states * symbols, -5, 0);
  float *score = h_alloc(steps * states, sizeof *score);
  short *back = h_alloc(steps * states, sizeof *back);
  h_start();
  kernel(steps, states, symbols, seen, move, emit, score, back);
  h_stop();
  h_hash(score, steps * states * sizeof *score);
  h_hash(back, steps * states * sizeof *back);
  return h_finish();
}
