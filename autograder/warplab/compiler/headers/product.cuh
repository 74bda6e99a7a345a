// Chapter 11's worked kernels, with the operands' layouts and the epilogue left
// open. Chapter 19 explains this file, and builds a layer's three GEMMs on it.
#pragma once
#include <cassert>
#include <cuda_fp16.h>

constexpr int SIDE = 128;  // a block computes SIDE x SIDE outputs
constexpr int BK = 64;     // and takes this many terms of their sums in a K step

// Four 8x8 matrices from shared memory. Lanes 8q to 8q + 7 point at matrix q's rows.
__device__ inline void ldmatrix_x4(unsigned r[4], const void* row) {
  unsigned address = __cvta_generic_to_shared(row);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(address)
               : "memory");
}

// The same, but each matrix arrives transposed.
__device__ inline void ldmatrix_x4_trans(unsigned r[4], const void* row) {
  unsigned address = __cvta_generic_to_shared(row);
  asm volatile(
      "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
      : "r"(address)
      : "memory");
}

// Where a chunk is kept, in a swizzled tile whose rows have `row_chunks` chunks.
__device__ inline int swizzled(int row, int chunk, int row_chunks) {
  return row * row_chunks + (chunk ^ (row & 7));
}

// An operand whose sum runs along its rows. A tile is SIDE rows of BK values.
struct SumAlongRows {
  const half* matrix;
  int ld;  // the length of a row in global memory
  static constexpr int ROW_CHUNKS = BK / 8;

  // The corner of the tile for the outputs from `output` and the terms from `term`.
  __device__ const half* corner(int output, int term) const {
    return matrix + output * ld + term;
  }

  // This lane helps to load one 8x8 matrix: the 8 outputs from 8 * `outputs`,
  // and the 8 terms from 8 * `terms`. It points at row `line` of those eight.
  static __device__ void load(unsigned r[4], const uint4* tile, int outputs,
                              int terms, int line) {
    ldmatrix_x4(r, &tile[swizzled(8 * outputs + line, terms, ROW_CHUNKS)]);
  }
};

namespace product {

constexpr int WARP_SIDE = 64;  // four warps, two by two
constexpr int THREADS = 128;
constexpr int FM = WARP_SIDE / 16, FN = WARP_SIDE / 8;  // a warp's tile, in MMAs
constexpr int TILE_CHUNKS = SIDE * BK / 8;
constexpr int SHARE = TILE_CHUNKS / THREADS;  // how many each thread copies

struct Stage {
  uint4 left[TILE_CHUNKS], right[TILE_CHUNKS];
};

// One thread's part in copying an operand's tiles. Its chunks lie one below
// another, a multiple of 8 rows apart, so that all are swizzled alike.
template <typename Operand>
struct Copier {
  static constexpr int ACROSS = Operand::ROW_CHUNKS, PASS = THREADS / ACROSS;
  static_assert(ACROSS == 8 || ACROSS == 16, "a tile's rows have 8 or 16 chunks");
  Operand operand;
  int output;

  __device__ const uint4* from(int step, int i) const {
    int top = threadIdx.x / ACROSS, chunk = threadIdx.x % ACROSS;
    const half* mine =
        operand.corner(output, step * BK) + (top * operand.ld + 8 * chunk);
    return (const uint4*)(mine + i * PASS * operand.ld);
  }

  static __device__ int to(int i) {
    return swizzled(threadIdx.x / ACROSS, threadIdx.x % ACROSS, ACROSS) +
           i * THREADS;
  }
};

#if __CUDA_ARCH__ >= 800

constexpr int STAGES = 3;

// D (16 x 8) += A (16 x 16) B (16 x 8).
__device__ inline void mma(float d[4], const unsigned a[4], const unsigned b[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Add a stage's terms to a warp's sums. `down` and `across` count 8x8 matrices.
template <typename Left, typename Right>
__device__ void multiply(float acc[FM][FN][4], const Stage& stage, int down,
                         int across) {
  int which = threadIdx.x % 32 / 8, line = threadIdx.x % 8;  // a matrix, and its row
#pragma unroll
  for (int kk = 0; kk < BK / 8; kk += 2) {
    unsigned a[FM][4], b[2 * FN];
    for (int i = 0; i < FM; ++i)  // A's matrices go through the outputs first
      Left::load(a[i], stage.left, down + 2 * i + which % 2, kk + which / 2, line);
    for (int j = 0; j < FN; j += 2)  // B's go through the terms first
      Right::load(&b[2 * j], stage.right, across + j + which / 2, kk + which % 2,
                  line);
    for (int i = 0; i < FM; ++i)
      for (int j = 0; j < FN; ++j) mma(acc[i][j], a[i], &b[2 * j]);
  }
}

__device__ inline void cp_async(void* to, const void* from) {
  unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from)
               : "memory");
}

// Bring each K step's tiles through a circular buffer, and call `use` on them.
template <typename Left, typename Right, typename Use>
__device__ void for_each_stage(Left left, Right right, int steps, Use use) {
  extern __shared__ Stage ring[];
  auto request = [&](int step) {
    if (step < steps) {
      Stage& stage = ring[step % STAGES];
      for (int i = 0; i < SHARE; ++i) {
        cp_async(&stage.left[left.to(i)], left.from(step, i));
        cp_async(&stage.right[right.to(i)], right.from(step, i));
      }
    }
    // Commit even an empty group, since the wait below counts them.
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  for (int step = 0; step < STAGES - 1; ++step) request(step);
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();  // this step's tiles have landed, and the last step's are free
    request(step + STAGES - 1);
    use(ring[step % STAGES]);
  }
}

#else

constexpr int STAGES = 1;

// D (16 x 8) += A (16 x 8) B (8 x 8): a T4's shape.
__device__ inline void mma(float d[4], const unsigned a[2], unsigned b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

// Add a stage's terms to a warp's sums, in slices that are 8 terms deep.
template <typename Left, typename Right>
__device__ void multiply(float acc[FM][FN][4], const Stage& stage, int down,
                         int across) {
  int which = threadIdx.x % 32 / 8, line = threadIdx.x % 8;  // a matrix, and its row
#pragma unroll
  for (int kk = 0; kk < BK / 8; ++kk) {
    unsigned a[2 * FM], b[FN];
    for (int i = 0; i < 2 * FM; i += 4)
      Left::load(&a[i], stage.left, down + i + which, kk, line);
    for (int j = 0; j < FN; j += 4)
      Right::load(&b[j], stage.right, across + j + which, kk, line);
    for (int i = 0; i < FM; ++i)
      for (int j = 0; j < FN; ++j) mma(acc[i][j], &a[2 * i], b[j]);
  }
}

// Call `use` on each K step's tiles, while the next one's wait in registers.
template <typename Left, typename Right, typename Use>
__device__ void for_each_stage(Left left, Right right, int steps, Use use) {
  extern __shared__ Stage ring[];
  uint4 left_held[SHARE], right_held[SHARE];
  auto fetch = [&](int step) {
    for (int i = 0; i < SHARE; ++i) left_held[i] = *left.from(step, i);
    for (int i = 0; i < SHARE; ++i) right_held[i] = *right.from(step, i);
  };
  fetch(0);
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < SHARE; ++i) ring->left[left.to(i)] = left_held[i];
    for (int i = 0; i < SHARE; ++i) ring->right[right.to(i)] = right_held[i];
    __syncthreads();  // the tiles are complete before any warp reads them
    if (step + 1 < steps) fetch(step + 1);
    use(*ring);
    __syncthreads();  // every warp has finished reading before they are overwritten
  }
}

#endif

}  // namespace product

// This block's tile of a GEMM, in which each sum has `terms` terms. The outputs
// of `left` are the result's rows, and those of `right` its columns. The sums are
// handed over two at a time, as finish(row, col, {sum at col, sum at col + 1}).
template <typename Left, typename Right, typename Finish>
__device__ void block_product(Left left, Right right, int terms, Finish finish) {
  using namespace product;
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int warp_row = warp / 2 * WARP_SIDE, warp_col = warp % 2 * WARP_SIDE;
  int top = blockIdx.y * SIDE, edge = blockIdx.x * SIDE;

  float acc[FM][FN][4] = {};
  for_each_stage(Copier<Left>{left, top}, Copier<Right>{right, edge}, terms / BK,
                 [&](const Stage& stage) {
                   multiply<Left, Right>(acc, stage, warp_row / 8, warp_col / 8);
                 });

  int row = top + warp_row + lane / 4, col = edge + warp_col + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < FM; ++i)
#pragma unroll
    for (int j = 0; j < FN; ++j) {
      const float* d = acc[i][j];
      finish(row + 16 * i, col + 8 * j, make_float2(d[0], d[1]));
      finish(row + 16 * i + 8, col + 8 * j, make_float2(d[2], d[3]));
    }
}

// The launch for a result of `rows` x `cols`.
__device__ inline Launch product_launch(int rows, int cols, int terms) {
  using namespace product;
  assert(rows % SIDE == 0 && cols % SIDE == 0 && "sides must be multiples of 128");
  assert(terms > 0 && terms % BK == 0 && "terms must be a positive multiple of 64");
  return {dim3(cols / SIDE, rows / SIDE), dim3(THREADS), STAGES * sizeof(Stage)};
}
