// By their bits, since -ffast-math removes std::isnan.
inline std::uint32_t magnitude_bits(float x) {
  std::uint32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  return bits & 0x7FFFFFFFu;
}
inline bool is_missing(float x) { return magnitude_bits(x) > 0x7F800000u; }
inline bool is_infinite(float x) { return magnitude_bits(x) == 0x7F800000u; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(std::min(-x, 700.0))); }

template <class T>
T without_sentinels(T x, int n, const T* sentinels) {
  for (int i = 0; i < n; ++i)
    if (!is_missing(static_cast<float>(x)) && !is_missing(static_cast<float>(sentinels[i])) &&
        x == sentinels[i])
      return NAN;
  return x;
}

inline void take(const float* x, int n, const int* columns, float* out) {
  for (int i = 0; i < n; ++i) out[i] = x[columns[i]];
}

inline void standardise(const float* x, int n, const float* mean, const float* scale, float* out) {
  for (int i = 0; i < n; ++i) out[i] = (x[i] - mean[i]) / scale[i];
}

inline void gaussianise(const float* x, int n, int n_knots, const float* knots,
                        const float* values, const float* slopes, float* out) {
  for (int i = 0; i < n; ++i) {
    out[i] = x[i];
    if (is_missing(x[i])) continue;
    const float* own = knots + i * n_knots;
    const float held = std::min(std::max(x[i], own[0]), own[n_knots - 1]);
    const std::ptrdiff_t k = std::upper_bound(own + 1, own + n_knots, held) - 1 - knots;
    out[i] = values[k] + (held - knots[k]) * slopes[k];
  }
}

inline void impute(const float* x, int n, const float* fill, int n_flags, const int* flagged,
                   float* out) {
  for (int i = 0; i < n; ++i) out[i] = is_missing(x[i]) ? fill[i] : x[i];
  for (int i = 0; i < n_flags; ++i) out[n + i] = is_missing(x[flagged[i]]);
}

inline void one_hot(const float* x, int n_passed, const int* passed, int n, const int* columns,
                    const float* categories, float* out) {
  take(x, n_passed, passed, out);
  for (int i = 0; i < n; ++i)
    out[n_passed + i] = !is_missing(x[columns[i]]) && x[columns[i]] == categories[i];
}

inline void polynomial(const float* x, int n, int degree, const int* terms, float* out) {
  for (int i = 0; i < n; ++i, terms += degree) {
    out[i] = 1;
    for (int k = 0; k < degree; ++k) out[i] *= terms[k] < 0 ? 1 : x[terms[k]];
  }
}

// Linear between the knots and constant beyond them. The values lie `stride` apart.
inline double interpolate(double x, int n, const double* knots, const double* values, int stride) {
  const double held = std::min(std::max(x, knots[0]), knots[n - 1]);
  const std::ptrdiff_t k = std::upper_bound(knots + 1, knots + n - 1, held) - 1 - knots;
  const double low = values[k * stride], high = values[(k + 1) * stride];
  return low + (high - low) / (knots[k + 1] - knots[k]) * (held - knots[k]);
}

// A discriminant's value, from an event's weight f and the slice that its margin m lies in.
inline double level_of(double f, double m, int n_slices, const double* slices, int n,
                       const double* weights, const double* levels) {
  const std::ptrdiff_t row = n * (std::upper_bound(slices, slices + n_slices, m) - slices);
  return interpolate(f, n, weights + row, levels + row, 1);
}

// A discriminant's weight for an event with the margin m and the mapped features g.
inline double correction(double m, const float* g, double prior, double gain, int n_levels,
                         const double* level_knots, const double* level, int n_slopes,
                         const double* slope_knots, const double* slopes, int n, int reach,
                         const double* cubic, const double* products) {
  double terms = interpolate(m, n_levels, level_knots, level, 1);
  for (int i = 0; i < n; ++i) {
    double inner = cubic[i] * g[i] * g[i] + interpolate(m, n_slopes, slope_knots, slopes + i, n);
    for (int k = 0; k < reach && i + k < n; ++k) inner += products[i * reach + k] * g[i + k];
    terms += g[i] * inner;
  }
  return gain + (terms - gain) * sigmoid(-m - prior);
}

// A node's test is 2 * feature + (missing goes left), or -1 in a leaf. `next` is the left child,
// which the right one follows, or in a leaf its row of `values`.
inline void trees(const float* x, int n_trees, const int* roots, const int* test,
                  const float* threshold, const int* next, int n_out, const double* values,
                  const double* base, double* out) {
  std::copy(base, base + n_out, out);
  for (int tree = 0; tree < n_trees; ++tree) {
    int node = roots[tree];
    while (test[node] >= 0) {
      const float value = x[test[node] / 2];
      const bool left = is_missing(value) ? test[node] % 2 == 1 : value < threshold[node];
      node = next[node] + !left;
    }
    for (int k = 0; k < n_out; ++k) out[k] += values[next[node] * n_out + k];
  }
}

template <class T>
void dense(const float* x, int n_in, int n_out, const T* weights, const T* bias, T* out) {
  std::copy(bias, bias + n_out, out);
  for (int i = 0; i < n_in; ++i, weights += n_out)
    for (int k = 0; k < n_out; ++k) out[k] += x[i] * weights[k];
}

inline float relu(float x) { return x < 0 ? 0 : x; }
inline float tanh(float x) { return std::tanh(x); }
inline float logistic(float x) { return 0.5f + 0.5f * std::tanh(0.5f * x); }
inline float silu(float x) { return x * logistic(x); }

inline void kernel_machine(const float* x, int n_in, int n_vectors, const float* vectors,
                           const double* coefficients, double bias, bool rbf, double gamma,
                           int degree, double coef0, double* out) {
  *out = bias;
  for (int v = 0; v < n_vectors; ++v, vectors += n_in) {
    double sum = 0;
    for (int i = 0; i < n_in; ++i) {
      const double a = x[i], b = vectors[i];
      sum += rbf ? (a - b) * (a - b) : a * b;
    }
    *out += coefficients[v] * (rbf ? std::exp(-gamma * sum) : std::pow(gamma * sum + coef0, degree));
  }
}

inline void log_odds(int n, double least, double* out) {
  for (int k = 0; k < n; ++k) {
    const double p = std::min(std::max(out[k], 0.0), 1.0);
    out[k] = std::log((p + least) / (n == 1 ? 1 - p + least : 1));
  }
}

// The log of the sum of exp(z) over the classes on one side, or over all if `sides` is null.
inline double log_sum_exp(const double* z, int n, const int* sides, int side) {
  double largest = -1e300, sum = 0;
  for (int k = 0; k < n; ++k)
    if (!sides || sides[k] == side) largest = std::max(largest, z[k]);
  for (int k = 0; k < n; ++k)
    if (!sides || sides[k] == side) sum += std::exp(z[k] - largest);
  return largest + std::log(sum);
}

// Turns one margin per class into the signal's margin, followed by each class's probability.
inline void mixture(double* z, int n, double scale, const double* offsets, const double* shares,
                    const int* signal, double* out) {
  for (int k = 0; k < n; ++k) z[k] = scale * z[k] + offsets[k];
  const double total = log_sum_exp(z, n, nullptr, 0);
  for (int k = 0; k < n; ++k) {
    out[1 + k] = std::exp(z[k] - total);
    z[k] += std::log(shares[k]);
  }
  out[0] = log_sum_exp(z, n, signal, 1) - log_sum_exp(z, n, signal, 0);
}

// The i with edges[i] <= x < edges[i + 1], or -1.
inline int bin_of(float x, int n_bins, const float* edges) {
  if (is_missing(x) || x >= edges[n_bins]) return -1;
  return static_cast<int>(std::upper_bound(edges, edges + n_bins, x) - edges) - 1;
}

// The log-odds of the margin's quantile among events with the same spectators `z`.
// `table` has a row of quantiles for each node of a grid. An axis has one more node for NaN.
inline double decorrelate(double margin, const double* z, int n_axes, const int* sizes,
                          const double* knots, int n_levels, const double* levels,
                          const double* table) {
  std::ptrdiff_t node[16] = {0};
  double share[16] = {1};
  int corners = 1;
  for (int axis = 0; axis < n_axes; knots += sizes[axis++]) {
    std::ptrdiff_t below = sizes[axis];
    double fraction = 0;
    if (!is_missing(static_cast<float>(z[axis]))) {
      below = std::upper_bound(knots + 1, knots + sizes[axis], z[axis]) - 1 - knots;
      if (below + 1 < sizes[axis] && z[axis] > knots[0])
        fraction = (z[axis] - knots[below]) / (knots[below + 1] - knots[below]);
    }
    for (int c = 0; c < corners; ++c) {
      node[c] = node[c] * (sizes[axis] + 1) + below;
      node[corners + c] = node[c] + 1;
      share[corners + c] = share[c] * fraction;
      share[c] *= 1 - fraction;
    }
    if (fraction > 0) corners *= 2;
  }
  const auto quantile = [&](int j) {
    double sum = 0;
    for (int c = 0; c < corners; ++c) sum += share[c] * table[node[c] * n_levels + j];
    return sum;
  };
  int lower = 0;
  while (lower + 1 < n_levels && quantile(lower + 1) <= margin) ++lower;
  const int upper = std::min(lower + 1, n_levels - 1);
  const double start = quantile(lower), run = quantile(upper) - start;
  // With fused multiply-adds, two copies of one quantile may differ in their last bit.
  const bool between = upper > lower && run > 0 && margin >= start;
  const double slope = between ? (levels[upper] - levels[lower]) / run : 1;
  return levels[lower] + slope * (margin - start);
}
