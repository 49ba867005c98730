/* rhomb explain examples/kernels.cl -- --target=amdgcn-amd-amdhsa -nogpulib */

kernel void scale(global const float *in, global float *out, int rows, int columns) {
  int column = get_global_id(0);
  for (int row = 0; row < rows; row++) out[row * columns + column] = 2 * in[row * columns + column];
}

kernel void transpose(global const float *in, global float *out, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  float value = in[y * n + x];
  out[x * n + y] = value;  // access: a column
}

kernel void gather(global const int *index, global const float4 *points, global float *out, local float *tile, int n) {
  int id = get_local_id(0);
  int limit = n - id;
  if (limit > 3 * n) {  // branch: on the thread's index
    tile[id] = points[index[id]].x;  // access: scattered
    barrier(CLK_LOCAL_MEM_FENCE);  // barrier: not for all threads
    out[id] = tile[id + 1];
  }
}
