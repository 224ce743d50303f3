// The M-step, variance floors and starts.
#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "bindings.hpp"
#include "message.hpp"
#include "mhmm/initialize.hpp"
#include "mhmm/update.hpp"
#include "training/floor.hpp"
#include "training/merging.hpp"

namespace mhmm::bindings {
namespace {

using detail::reject;
using Names = std::vector<std::string>;
template <class Value>
using Maybe = std::optional<Array<Value>>;

/// Below this many covariance values an update is quicker than handing over the GIL.
constexpr std::size_t values_worth_releasing = 4096;

std::vector<double> values_of(const Maybe<double>& array) {
  return array ? to_vector(*array) : std::vector<double>{};
}

template <class Value>
const Value* checked(const char* name, const Maybe<Value>& array, std::size_t size,
                     const char* unit) {
  if (!array) return nullptr;
  if (static_cast<std::size_t>(array->size()) != size) {
    reject(name, " has ", array->size(), " entries for ", size, " ", unit);
  }
  return array->data();
}

Fixed parse_fixed(const Names& names) {
  static const std::map<std::string, bool Fixed::*> fields{{"start", &Fixed::start},
                                                           {"transitions", &Fixed::transitions},
                                                           {"weights", &Fixed::weights},
                                                           {"means", &Fixed::means},
                                                           {"covariances", &Fixed::covariances}};
  Fixed fixed;
  for (const std::string& name : names) {
    const auto field = fields.find(name);
    if (field == fields.end()) {
      reject("fixed holds '", name, "', but takes only 'start', 'transitions', 'weights', ",
             "'means' and 'covariances'");
    }
    fixed.*field->second = true;
  }
  return fixed;
}

/// `_core.Updater`: the options of an M-step, and the notes of its last call.
struct Updater {
  UpdateOptions options;
  std::vector<Note> notes;
};

Updater make_updater(const Names& fixed, bool regularize, const std::optional<std::string>& kind,
                     const Maybe<double>& added_variance, const Maybe<double>& floor,
                     const std::vector<Maybe<double>>& priors) {
  Updater updater;
  UpdateOptions& options = updater.options;
  options.fixed = parse_fixed(fixed);
  options.regularize = regularize;
  if (kind) options.covariance = parse_covariance(*kind);
  options.added_variance = values_of(added_variance);
  options.variance_floor = values_of(floor);
  if (!priors.empty()) {
    const auto field = [&](std::size_t i) { return values_of(priors.at(i)); };
    options.priors = {field(0), field(1), field(2), field(3), field(4), field(5), field(6)};
  }
  return updater;
}

Model run_update(Updater& updater, const Model& model, const Statistics& statistics) {
  std::vector<Note> notes;
  std::optional<ReleasedGil> release;
  if (statistics.second.size() > values_worth_releasing) release.emplace();
  Model next = update(model, statistics, updater.options, &notes);
  release.reset();
  updater.notes = std::move(notes);
  return next;
}

std::vector<std::tuple<const char*, int, int, int>> notes_of(const Updater& updater) {
  constexpr std::array kinds{"starved", "floored", "shrunk", "constant", "collinear"};
  std::vector<std::tuple<const char*, int, int, int>> notes;
  notes.reserve(updater.notes.size());
  for (const Note& note : updater.notes) {
    notes.emplace_back(kinds.at(static_cast<std::size_t>(note.kind)), note.state, note.component,
                       note.feature);
  }
  return notes;
}

Structure make_structure(std::size_t n_states, std::vector<std::size_t> n_mix,
                         const std::string& kind, const Maybe<double>& start,
                         const Maybe<double>& transitions, const Maybe<double>& end, Names names) {
  return {n_states,         std::move(n_mix),       parse_covariance(kind),
          values_of(start), values_of(transitions), values_of(end),
          std::move(names)};
}

Model run_initialize(const HeldSequences& data, const Structure& structure,
                     const std::string& division, std::size_t window, std::uint64_t seed,
                     const Maybe<std::int64_t>& labels, const Maybe<std::int64_t>& components,
                     const Maybe<double>& weights, const Maybe<double>& floor,
                     const Options& options) {
  static const std::map<std::string, Division> divisions{
      {"automatic", Division::automatic}, {"levels", Division::levels},
      {"spreads", Division::spreads},     {"random", Division::random},
      {"segments", Division::segments},   {"groups", Division::groups}};
  const std::size_t n_frames = data.view.n_frames();
  const StartOptions start{seed, divisions.at(division), window,
                           checked("components", components, n_frames, "frames"), values_of(floor)};
  Evidence evidence;
  evidence.labels = checked("labels", labels, n_frames, "frames");
  evidence.sequence_weights = checked("sequence_weights", weights, data.view.size(), "sequences");
  return without_gil(options, [&](const Options& polled) {
    return initialize(data.view, structure, start, evidence, polled);
  });
}

/// A float64 copy of some frames, and the sequence that each is from.
py::tuple gather(const HeldSequences& data, const Array<std::int64_t>& frames) {
  const Sequences& view = data.view;
  const auto size = static_cast<std::size_t>(frames.size());
  std::vector<double> values(size * view.n_features());
  std::vector<std::int64_t> owners(size);
  for (std::size_t i = 0, n = 0; i < size; ++i) {
    const auto frame = static_cast<std::size_t>(frames.data()[i]);
    if (frame >= view.n_frames()) reject("frame ", frames.data()[i], " is not in the data");
    if (frame < view.offset(n) || frame >= view.offset(n + 1)) n = view.sequence_of(frame);
    owners[i] = static_cast<std::int64_t>(n);
    for (std::size_t d = 0; d < view.n_features(); ++d) {
      values[i * view.n_features() + d] = view.value(n, frame - view.offset(n), d);
    }
  }
  return py::make_tuple(to_array(std::move(values), {size, view.n_features()}),
                        to_array(std::move(owners), {size}));
}

Array<double> merge_costs_of(const Statistics& statistics, const Array<double>& floor) {
  const std::size_t n_units = statistics.n_states == 1 ? statistics.n_mix : statistics.n_states;
  return to_array(detail::merge_costs(statistics, to_vector(floor)), {n_units, n_units});
}

void bind_floors(py::module_& module) {
  module.def("variance_floor", [](const HeldSequences& data) {
    return to_array(variance_floor(data.view), {data.view.n_features()});
  });
  module.def("floor_sample", [](std::size_t n_frames) {
    const std::vector<std::size_t> frames = detail::floor_sample(n_frames);
    return to_array(std::vector<std::int64_t>(frames.begin(), frames.end()), {frames.size()});
  });
  module.def("floor_of_sample", [](const HeldSequences& sample, std::size_t n_frames) {
    return to_array(detail::floor_of_sample(sample.view, n_frames), {sample.view.n_features()});
  });
  module.attr("FLOOR_FALLBACK_VALUES") = detail::floor_fallback_values;
}

}  // namespace

void bind_training(py::module_& module) {
  py::class_<Updater>(module, "Updater")
      .def(py::init(&make_updater))
      .def("update", &run_update)
      .def("notes", &notes_of)
      .def("log_prior", [](const Updater& updater, const Model& model) {
        return log_prior(model, updater.options.priors);
      });
  module.def("n_parameters", [](const Model& model, const Names& fixed) {
    return n_parameters(model, parse_fixed(fixed));
  });
  module.def("expected_log_likelihood", &expected_log_likelihood);
  bind_floors(module);
  py::class_<Structure>(module, "Structure")
      .def(py::init(&make_structure))
      .def("left_right", &left_right);
  module.def("initialize", &run_initialize);
  module.def("gather", &gather);
  module.def("merge_costs", &merge_costs_of);
  module.def("group_states", &detail::group_states);
}

}  // namespace mhmm::bindings
