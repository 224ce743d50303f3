// Bytes choose a model, data and a call, all with awkward values. The call throws one of mhmm's own
// exceptions, or gives a result that keeps its promises.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <mhmm/mhmm.hpp>
#include <numeric>
#include <utility>
#include <vector>

#include "check.hpp"
#include "random_model.hpp"

namespace {

using Values = std::vector<double>;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Reads choices from the input, and gives 0 once it is used up.
class Choices {
 public:
  Choices(const std::uint8_t* data, std::size_t size) : next_(data), end_(data + size) {}

  std::size_t below(std::size_t limit) { return next_ == end_ ? 0 : *next_++ % limit; }
  bool one_in(std::size_t n) { return below(n) == n - 1; }

  /// Mostly small, at times past every limit.
  std::size_t size(std::size_t usual) {
    return one_in(32) ? std::numeric_limits<std::size_t>::max() >> below(20) : below(usual);
  }

  double awkward() {
    const std::array values{0.0,  1.0, 5e-324, 1e-308, 1e-300, 1e-160,  1e-40,    1e-8,
                            40.0, 1e4, 1e8,    1e30,   1e154,  1.7e308, infinity, std::nan("")};
    const double value = values[below(values.size())];
    return one_in(4) ? -value : value;
  }

  /// Now and then, overwrites a few values.
  void spoil(Values& values, std::size_t rarity) {
    if (values.empty() || !one_in(rarity)) return;
    for (std::size_t n = 1 + below(4); n > 0; --n) {
      const double value = awkward();
      values[below(256) * values.size() / 256] = value;
    }
  }

  /// Now and then, makes probabilities zero or tiny, keeping the sums of their rows.
  void thin(Values& rows, std::size_t size) {
    if (!one_in(2)) return;
    const std::array rests{0.0, 0.0, 1e-320, 1e-200};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t heir = i - i % size + below(size);
      if (heir != i) rows[heir] += std::exchange(rows[i], rests[below(rests.size())]);
    }
  }

 private:
  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

mhmm::Covariance choose_kind(Choices& choices) {
  return static_cast<mhmm::Covariance>(choices.below(5));
}

mhmm::Model choose_model(Choices& choices) {
  const std::size_t n_states = 1 + choices.below(choices.one_in(4) ? 40 : 5);
  const std::size_t n_mix = 1 + choices.below(4);
  const std::size_t n_features = 1 + choices.below(choices.one_in(8) ? 18 : 4);
  mhmm::Parameters model = random_parameters(n_states, n_mix, n_features, choose_kind(choices));
  choices.thin(model.start, n_states);
  choices.thin(model.weights, n_mix);
  choices.thin(model.transitions, n_states);
  if (choices.one_in(4)) model.end.assign(n_states, 1);
  choices.spoil(model.end, 2);
  choices.spoil(model.means, 4);
  choices.spoil(model.covariances, 6);
  for (Values* array : {&model.start, &model.transitions, &model.weights, &model.means}) {
    choices.spoil(*array, 64);
    if (choices.one_in(128)) array->pop_back();
  }
  if (choices.one_in(64)) model.n_states = choices.size(3);
  return mhmm::Model(std::move(model));
}

struct Case {
  const mhmm::Model& model;
  const mhmm::Sequences& data;
  const Values& frames;
  const mhmm::Options& options;
  Choices& choices;
};

void check_rows(const Case& c, const Values& rows, const Values& scores, const char* claim) {
  const std::size_t width = rows.size() / std::max<std::size_t>(c.data.n_frames(), 1);
  for (std::size_t t = 0; t < c.data.n_frames(); ++t) {
    if (scores[c.data.sequence_of(t)] == -infinity) continue;
    const double* row = &rows[t * width];
    check(std::abs(std::accumulate(row, row + width, 0.0) - 1) < 1e-3, claim);
  }
}

void infer(const Case& c) {
  const Values scores = mhmm::score(c.model, c.data, c.options);
  for (const double score : scores) check(score < infinity, "a score is a number or -inf");
  check_rows(c, mhmm::posteriors(c.model, c.data, c.options), scores, "posteriors sum to 1");
  check_rows(c, mhmm::filter(c.model, c.data, c.options), scores, "the filter sums to 1");
  check_rows(c, mhmm::component_posteriors(c.model, c.data, c.options), scores,
             "responsibilities sum to 1");
  mhmm::frame_scores(c.model, c.data, c.options);
  mhmm::score_all({c.model, c.model}, c.data, c.options);
  for (const double value : mhmm::log_densities(c.model, c.data, c.options)) {
    check(value < infinity, "a log-density is a number or -inf");
  }
}

void check_states(const Case& c, const std::vector<std::int64_t>& states) {
  for (const std::int64_t state : states) {
    check(state >= -1 && state < static_cast<std::int64_t>(c.model.n_states()), "a state exists");
  }
}

void decode(const Case& c) {
  const mhmm::Decoding best = mhmm::decode(c.model, c.data, c.options);
  const Values scores = mhmm::score(c.model, c.data, c.options);
  check_states(c, best.states);
  for (std::size_t n = 0; n < scores.size(); ++n) {
    check(best.log_prob[n] <= scores[n] ||
              best.log_prob[n] - scores[n] < 1e-3 * (1 + std::abs(scores[n])),
          "one path is no likelier than all paths");
  }
}

/// Evidence, and the arrays that it points to.
struct Known {
  std::vector<std::int64_t> labels;
  Values weights;
  mhmm::Evidence evidence;

  explicit Known(const Case& c) : labels(c.data.n_frames(), -1), weights(c.data.size(), 2) {
    evidence.viterbi = c.choices.one_in(4);
    if (c.choices.one_in(4)) evidence.covariance = choose_kind(c.choices);
    if (c.choices.one_in(4)) evidence.labels = labels.data();
    if (c.choices.one_in(4)) evidence.sequence_weights = weights.data();
    if (!labels.empty()) labels.back() = static_cast<std::int64_t>(c.choices.below(6)) - 2;
    c.choices.spoil(weights, 2);
  }
};

void train(const Case& c) {
  const Known known(c);
  mhmm::Statistics sums = mhmm::statistics(c.model, c.data, known.evidence, c.options);
  if (c.choices.one_in(4)) sums = sums + sums;
  if (c.choices.one_in(8)) sums *= c.choices.awkward();
  for (Values* array : {&sums.counts, &sums.transitions, &sums.first, &sums.second}) {
    c.choices.spoil(*array, 16);
  }
  mhmm::UpdateOptions how;
  how.covariance = known.evidence.covariance;
  how.regularize = !c.choices.one_in(4);
  how.fixed.means = c.choices.one_in(8);
  how.fixed.covariances = c.choices.one_in(8);
  for (Values* array : {&how.added_variance, &how.variance_floor, &how.priors.transitions,
                        &how.priors.mean_count, &how.priors.means, &how.priors.scatter}) {
    if (c.choices.one_in(12)) array->assign(1 + c.choices.below(2), c.choices.awkward());
  }
  const mhmm::Model next = mhmm::update(c.model, sums, how);
  mhmm::expected_log_likelihood(next, sums);
  mhmm::log_prior(next, how.priors);
  mhmm::n_parameters(next);
}

void initialize(const Case& c) {
  mhmm::Structure structure;
  structure.n_states = c.choices.size(6);
  structure.n_mix = {c.choices.size(4)};
  structure.covariance = choose_kind(c.choices);
  if (c.choices.one_in(4)) structure = mhmm::left_right(structure);
  if (c.choices.one_in(4)) {
    structure.n_states = c.model.n_states();
    structure.start = c.model.parameters().start;
    structure.transitions = c.model.parameters().transitions;
    structure.end = c.model.parameters().end;
  }
  c.choices.spoil(structure.transitions, 8);
  mhmm::StartOptions start;
  start.division = static_cast<mhmm::Division>(c.choices.below(5));
  start.window = c.choices.size(12);
  const Known known(c);
  mhmm::initialize(c.data, structure, start, known.evidence, c.options);
}

void stream(const Case& c) {
  mhmm::Stream stream(c.model, c.choices.size(8));
  const std::size_t n_frames = c.frames.size() / c.model.n_features();
  const std::size_t n_first = c.choices.below(n_frames + 1);
  Values out((n_frames + stream.lag()) * c.model.n_states());
  stream.push(c.frames.data(), n_first, out.data());
  Values state = stream.state();
  c.choices.spoil(state, 2);
  if (c.choices.one_in(16)) state.resize(c.choices.below(state.size()));
  mhmm::Stream resumed = mhmm::Stream::resume(c.model, state);
  out.resize((n_frames + resumed.lag()) * c.model.n_states());
  resumed.push(c.frames.data() + n_first * c.model.n_features(), n_frames - n_first, out.data());
  resumed.flush(out.data());
}

void draw(const Case& c) {
  for (const double share : mhmm::stationary(c.model)) check(share >= 0, "a share is a number");
  check_states(c, mhmm::sample(c.model, {c.choices.size(50), c.choices.size(3)}, 0).states);
  check_states(c, mhmm::sample_paths(c.model, c.data, c.choices.size(4), 0, c.options));
  mhmm::forecast(c.model, c.data, c.choices.size(4), c.options);
}

void run(Choices& choices) {
  const std::array calls{infer, decode, train, initialize, stream, draw};
  const auto call = calls[choices.below(calls.size())];
  mhmm::Options options;
  options.threads = choices.one_in(16) ? 2 : 1;
  if (choices.one_in(4)) options.precision = mhmm::Precision::float32;
  const mhmm::Model model = choose_model(choices);

  std::vector<std::size_t> lengths(choices.below(choices.one_in(4) ? 40 : 4));
  for (std::size_t& length : lengths) length = choices.one_in(128) ? 0 : 1 + choices.below(20);
  if (!lengths.empty() && choices.one_in(16)) lengths[0] = 20 * choices.below(256);
  const std::size_t n_features = model.n_features() + (choices.one_in(64) ? 1 : 0);
  Values frames(std::accumulate(lengths.begin(), lengths.end(), std::size_t{0}) * n_features);
  const double scale = choices.one_in(8) ? choices.awkward() : 3;
  for (std::size_t i = 0; i < frames.size(); ++i) frames[i] = scale * std::sin(i * i);
  choices.spoil(frames, 2);

  const std::vector<float> narrow(frames.begin(), frames.end());
  const mhmm::Sequences data = choices.one_in(4)
                                   ? mhmm::Sequences(narrow.data(), lengths, n_features)
                                   : mhmm::Sequences(frames.data(), lengths, n_features);
  call({model, data, frames, options, choices});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Choices choices(data, size);
  try {
    run(choices);
  } catch (const mhmm::InputError& error) {
    check(error.what()[0] != 0, "a refusal gives its cause");
  } catch (const mhmm::CollapseError& error) {
    check(error.what()[0] != 0, "a collapse gives its cause");
  }
  return 0;
}
