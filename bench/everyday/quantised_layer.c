/* A quantised dense layer: 8-bit operands with a zero point, 32-bit sums, a clamped result.
 * Style: int8/uint8, sizes in globals. */
#include "harness.h"

int batch, inputs, outputs;

KERNEL void kernel(const uint8_t *x, const int8_t *w, const int32_t *bias, int zero, uint8_t *y) {
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < outputs; o++) {
      int32_t acc = bias[o];
      for (int i = 0; i < inputs; i++) acc += (x[b * inputs + i] - zero) * w[i * outputs + o];
      acc = (acc >> 10) + 128;
      y[b * outputs + o] = acc < 0 ? 0 : acc > 255 ? 255 : acc;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  batch = h_size(509, 19), inputs = h_size(1031, 45), outputs = h_size(1019, 53);
  uint8_t *x = h_alloc(batch * inputs, 1), *y = h_alloc(batch * outputs, 1);
  int8_t *w = h_alloc(inputs * outputs, 1);
  int32_t *bias = h_alloc(outputs, sizeof *bias);
  for (int i = 0; i < batch * inputs; i++) x[i] = h_rand();
  for (int i = 0; i < inputs * outputs; i++) w[i] = h_rand() % 255 - 127;
  h_start();
  kernel(x, w, bias, h_size(119, 119), y);
  h_stop();
  h_hash(y, batch * outputs);
  return h_finish();
}
