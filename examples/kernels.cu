/* rhomb explain examples/kernels.cu -- --cuda-device-only -nogpulib -nogpuinc */
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))

struct Particle { float x, y, z, mass; };

__global__ void weigh(const Particle *particles, float *out, int rounds) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  float mass = particles[id].mass;  // access: one field of each struct
  if (blockIdx.x == 0) __syncthreads();
  if (mass > rounds) {  // branch: on data that each thread loads
    out[id] = mass;
    __syncthreads();  // barrier: not for all threads
  }
}
