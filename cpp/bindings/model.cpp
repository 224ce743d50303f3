#include "mhmm/model.hpp"

#include <pybind11/stl/filesystem.h>

#include <algorithm>

#include "bindings.hpp"
#include "message.hpp"
#include "mhmm/model_file.hpp"

namespace mhmm::bindings {
namespace {

using detail::reject;
using std::size_t;

Shape covariance_shape(const Parameters& p) {
  Shape shape{p.n_states, p.n_mix, p.n_features, p.n_features};
  shape.resize(p.covariance == Covariance::spherical ? 2
                                                     : (p.covariance == Covariance::diag ? 3 : 4));
  return shape;
}

size_t extent(const char* name, const py::array& array, py::ssize_t n_axes, const char* symbols) {
  if (array.ndim() != n_axes)
    reject(name, " must have shape ", symbols, ", not ", shape_text(array));
  return static_cast<size_t>(array.shape(n_axes - 1));
}

Covariance kind_of(const py::array& covariances, const std::optional<std::string>& name) {
  if (name) return parse_covariance(*name);
  if (covariances.ndim() == 2) return Covariance::spherical;
  if (covariances.ndim() == 3) return Covariance::diag;
  extent("covariances", covariances, 4, "(Q, M), (Q, M, D) or (Q, M, D, D)");
  return Covariance::full;
}

Model make_model(const Array<double>& start, const Array<double>& transitions,
                 const Array<double>& weights, const Array<double>& means,
                 const Array<double>& covariances, const std::optional<std::string>& covariance,
                 const std::optional<Array<double>>& end, std::vector<std::string> feature_names) {
  Parameters p;
  p.n_states = extent("start", start, 1, "(Q,)");
  p.n_mix = extent("weights", weights, 2, "(Q, M)");
  p.n_features = extent("means", means, 3, "(Q, M, D)");
  p.covariance = kind_of(covariances, covariance);
  check_sizes(p.n_states, p.n_mix, p.n_features, p.covariance);
  check_shape("transitions", transitions, {p.n_states, p.n_states}, "(Q, Q), with Q from start");
  check_shape("weights", weights, {p.n_states, p.n_mix}, "(Q, M)");
  check_shape("means", means, {p.n_states, p.n_mix, p.n_features},
              "(Q, M, D), with Q and M from weights");
  const Shape shape = covariance_shape(p);
  check_shape("covariances", covariances, shape,
              shape.size() == 2 ? "(Q, M)" : (shape.size() == 3 ? "(Q, M, D)" : "(Q, M, D, D)"));
  if (end) {
    check_shape("end", *end, {p.n_states}, "(Q,)");
    p.end = to_vector(*end);
  }
  p.start = to_vector(start);
  p.transitions = to_vector(transitions);
  p.weights = to_vector(weights);
  p.means = to_vector(means);
  p.covariances = to_vector(covariances);
  p.feature_names = std::move(feature_names);
  return Model(std::move(p));
}

template <class ShapeOf>
auto array_field(std::vector<double> Parameters::* field, ShapeOf shape_of) {
  return [=](py::handle self) -> py::object {
    const Parameters& p = self.cast<const Model&>().parameters();
    if ((p.*field).empty()) return py::none();
    return view_of(p.*field, shape_of(p), self);
  };
}

}  // namespace

void check_shape(const char* name, const py::array& array, const Shape& shape,
                 const char* symbols) {
  const auto same = [](size_t a, py::ssize_t b) { return a == static_cast<size_t>(b); };
  if (std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim(), same))
    return;
  reject(name, " must have shape ", symbols, ", here ",
         std::string(py::str(py::tuple(py::cast(shape)))), ", not ", shape_text(array));
}

void bind_model(py::module_& module) {
  using P = Parameters;
  const auto by_state = [](const P& p) { return Shape{p.n_states}; };
  py::class_<Model>(module, "Model")
      .def(py::init(&make_model))
      .def_property_readonly("n_states", &Model::n_states)
      .def_property_readonly("n_mix", &Model::n_mix)
      .def_property_readonly("n_features", &Model::n_features)
      .def_property_readonly("covariance",
                             [](const Model& m) { return covariance_name(m.covariance()); })
      .def_property_readonly("start", array_field(&P::start, by_state))
      .def_property_readonly("end", array_field(&P::end, by_state))
      .def_property_readonly(
          "transitions",
          array_field(&P::transitions, [](const P& p) { return Shape{p.n_states, p.n_states}; }))
      .def_property_readonly(
          "weights",
          array_field(&P::weights, [](const P& p) { return Shape{p.n_states, p.n_mix}; }))
      .def_property_readonly(
          "means", array_field(&P::means,
                               [](const P& p) { return Shape{p.n_states, p.n_mix, p.n_features}; }))
      .def_property_readonly("covariances", array_field(&P::covariances, covariance_shape))
      .def_property_readonly("feature_names", [](const Model& m) -> py::object {
        if (m.parameters().feature_names.empty()) return py::none();
        return py::tuple(py::cast(m.parameters().feature_names));
      });

  using Released = py::call_guard<ReleasedGil>;
  module.def("save", save, Released());
  module.def("load", load, Released());
  module.def("to_json", to_json, Released());
  module.def("from_json", from_json, Released());
}

}  // namespace mhmm::bindings
