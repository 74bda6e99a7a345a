// diagnosis: epsilon-before-correction
#include <cuda_fp16.h>

__global__ void fused_adam_step(const half* grad, const int* overflowed, float* m,
                                float* v, float* master, half* weights, int n,
                                float inverse_scale, float rate, float epsilon,
                                float beta1, float beta2, float c1, float c2) {
  if (*overflowed) return;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float g = __half2float(grad[i]) * inverse_scale;
    float new_m = beta1 * m[i] + (1.0f - beta1) * g;
    float new_v = beta2 * v[i] + (1.0f - beta2) * g * g;
    float old = master[i];
    float w = old - rate * sqrtf(c2) / c1 * new_m / (sqrtf(new_v) + epsilon);
    m[i] = new_m;
    v[i] = new_v;
    master[i] = w;
    weights[i] = __float2half(w);
  }
}

__device__ Launch fused_adam_step_launch(int n) {
  return {dim3(ceil_div(n, 256)), dim3(256)};
}
