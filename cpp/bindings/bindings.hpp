// What the binding files share: array conversion, and calls that release the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gil.hpp"
#include "mhmm/errors.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sequences.hpp"

namespace mhmm::bindings {

namespace py = pybind11;

template <class Value>
using Array = py::array_t<Value, py::array::c_style | py::array::forcecast>;
using Shape = std::vector<std::size_t>;

/// `_core.Sequences`: a view, and the arrays that it points into.
struct HeldSequences {
  Sequences view;
  py::object arrays;
};

/// A view of an array that the engine can read where it lies, or nothing for any other object.
std::optional<Sequences> view_if_native(py::handle data,
                                        const std::optional<Array<std::int64_t>>& lengths = {});

inline std::string shape_text(const py::array& array) { return py::str(array.attr("shape")); }

/// Throws unless the array has this shape, which `symbols` spells out.
void check_shape(const char* name, const py::array& array, const Shape& shape, const char* symbols);

template <class Value>
std::vector<Value> to_vector(const Array<Value>& array) {
  return {array.data(), array.data() + array.size()};
}

/// An array that takes over the vector's memory.
template <class Value>
Array<Value> to_array(std::vector<Value> values, const Shape& shape) {
  auto held = std::make_unique<std::vector<Value>>(std::move(values));
  const py::capsule owner(held.get(), [](void* p) { delete static_cast<std::vector<Value>*>(p); });
  return Array<Value>(shape, held.release()->data(), owner);
}

/// A read-only array on memory that `owner` keeps alive.
inline Array<double> view_of(const std::vector<double>& values, const Shape& shape,
                             py::handle owner) {
  Array<double> array(shape, values.data(), owner);
  array.attr("setflags")(false);
  return array;
}

/// Runs `work(options)` without the GIL, and turns Ctrl-C into KeyboardInterrupt.
template <class Work>
auto without_gil(Options options, Work&& work) {
  try {
    ReleasedGil gil;
    options.interrupted = [&gil] { return gil.interrupted(); };
    return std::forward<Work>(work)(options);
  } catch (const Interrupted&) {
    throw py::error_already_set();
  }
}

void bind_sequences(py::module_& module);
void bind_model(py::module_& module);
void bind_inference(py::module_& module);
void bind_stream(py::module_& module);
void bind_statistics(py::module_& module);
void bind_training(py::module_& module);

}  // namespace mhmm::bindings
