#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

// A warp for each 16 x 16 tile of W, fed straight from global memory.
__global__ void dense_learn(const half* dy, const half* x, const float* db,
                            float* w, float* w_velocity, half* w16, float* bias,
                            float* bias_velocity, float rate, float momentum,
                            float unscale, int m, int n, int k) {
  __shared__ __align__(32) float dw[16][16];
  int top = blockIdx.y * 16, left = blockIdx.x * 16;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::col_major> slopes;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> inputs;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0.0f);
  for (int first = 0; first < m; first += 16) {
    wmma::load_matrix_sync(slopes, dy + first * n + top, n);
    wmma::load_matrix_sync(inputs, x + first * k + left, k);
    wmma::mma_sync(sums, slopes, inputs, sums);
  }
  wmma::store_matrix_sync(&dw[0][0], sums, 16, wmma::mem_row_major);
  __syncwarp();  // each lane reads sums that other lanes stored

  for (int i = threadIdx.x; i < 16 * 16; i += 32) {
    int at = (top + i / 16) * k + left + i % 16;
    w_velocity[at] = momentum * w_velocity[at] + unscale * dw[i / 16][i % 16];
    w[at] -= rate * w_velocity[at];
    w16[at] = __float2half(w[at]);
  }
  if (left == 0 && threadIdx.x < 16) {
    int j = top + threadIdx.x;
    bias_velocity[j] = momentum * bias_velocity[j] + unscale * db[j];
    bias[j] -= rate * bias_velocity[j];
  }
}

__device__ Launch dense_learn_launch(int m, int n, int k) {
  return {dim3(k / 16, n / 16), dim3(32)};
}
