#include "mhmm/statistics.hpp"

#include "bindings.hpp"
#include "message.hpp"

namespace mhmm::bindings {
namespace {

using std::size_t;
using Values = const Array<double>&;

Shape first_shape(const Statistics& s) { return {s.n_states, s.n_mix, s.n_features}; }

Shape second_shape(const Statistics& s) {
  Shape shape = first_shape(s);
  if (s.full) shape.push_back(s.n_features);
  return shape;
}

Statistics make_statistics(double log_likelihood, double n_frames, double n_sequences, Values start,
                           Values transitions, Values counts, Values centres, Values first,
                           Values second, Values variance_floor) {
  if (first.ndim() != 3) detail::reject("first must have shape (Q, M, D), not ", shape_text(first));
  const auto extent = [&](py::ssize_t axis) { return static_cast<size_t>(first.shape(axis)); };
  Statistics s{extent(0),
               extent(1),
               extent(2),
               second.ndim() == 4,
               log_likelihood,
               n_frames,
               n_sequences,
               to_vector(start),
               to_vector(transitions),
               to_vector(counts),
               to_vector(centres),
               to_vector(first),
               to_vector(second),
               to_vector(variance_floor)};
  s.check();
  return s;
}

template <class ShapeOf>
auto array_field(std::vector<double> Statistics::* field, ShapeOf shape_of) {
  return [=](py::handle self) {
    const auto& s = self.cast<const Statistics&>();
    return view_of(s.*field, shape_of(s), self);
  };
}

py::dict get_state(py::handle self) {
  py::dict state;
  for (const char* name : {"log_likelihood", "n_frames", "n_sequences", "start", "transitions",
                           "counts", "centres", "first", "second", "variance_floor"}) {
    state[name] = self.attr(name);
  }
  return state;
}

Statistics e_step(const Model& model, const HeldSequences& data,
                  const std::optional<Array<std::int64_t>>& labels,
                  const std::optional<Array<double>>& weights, bool viterbi,
                  const std::optional<std::string>& covariance, const Options& options) {
  Evidence evidence;
  if (labels) {
    check_shape("labels", *labels, {data.view.n_frames()}, "(T,)");
    evidence.labels = labels->data();
  }
  if (weights) {
    check_shape("sequence_weights", *weights, {data.view.size()}, "(N,)");
    evidence.sequence_weights = weights->data();
  }
  evidence.viterbi = viterbi;
  if (covariance) evidence.covariance = parse_covariance(*covariance);
  return without_gil(options,
                     [&](const Options& o) { return statistics(model, data.view, evidence, o); });
}

}  // namespace

void bind_statistics(py::module_& module) {
  using S = Statistics;
  using py::arg;
  const auto scaled = [](S s, double factor) { return s *= factor; };
  py::class_<S>(
      module, "Statistics",
      "The E-step's sums, with moments about `centres`. They add with +, scale with *, and pickle.")
      .def(py::init(&make_statistics), py::kw_only(), arg("log_likelihood"), arg("n_frames"),
           arg("n_sequences"), arg("start"), arg("transitions"), arg("counts"), arg("centres"),
           arg("first"), arg("second"), arg("variance_floor") = py::tuple())
      .def_readonly("log_likelihood", &S::log_likelihood)
      .def_readonly("n_frames", &S::n_frames)
      .def_readonly("n_sequences", &S::n_sequences)
      .def_property_readonly("start",
                             array_field(&S::start, [](const S& s) { return Shape{s.n_states}; }))
      .def_property_readonly(
          "transitions",
          array_field(&S::transitions, [](const S& s) { return Shape{s.n_states, s.n_states}; }))
      .def_property_readonly(
          "counts", array_field(&S::counts, [](const S& s) { return Shape{s.n_states, s.n_mix}; }))
      .def_property_readonly("centres", array_field(&S::centres, first_shape))
      .def_property_readonly("first", array_field(&S::first, first_shape))
      .def_property_readonly("second", array_field(&S::second, second_shape))
      .def_property_readonly("variance_floor",
                             array_field(&S::variance_floor,
                                         [](const S& s) { return Shape{s.variance_floor.size()}; }))
      .def(
          "__add__", [](const S& a, const S& b) { return a + b; }, py::is_operator())
      .def(
          "__radd__",  // so that sum() works
          [](const S& s, int start) {
            if (start != 0) throw py::type_error("only Statistics can be added to Statistics");
            return s;
          },
          py::is_operator())
      .def("__mul__", scaled, py::is_operator())
      .def("__rmul__", scaled, py::is_operator())
      .def("__repr__",
           [](const S& s) {
             return detail::message("<Statistics of ", s.n_frames, " frames in ", s.n_sequences,
                                    " sequences, log-likelihood ", s.log_likelihood, ">");
           })
      .def(py::pickle(&get_state,
                      [](const py::dict& state) { return py::type::of<S>()(**state).cast<S>(); }));
  module.def("statistics", e_step);
}

}  // namespace mhmm::bindings
