#include <cstdint>
#include <optional>

#include "bindings.hpp"
#include "message.hpp"

namespace mhmm::bindings {
namespace {

using detail::reject;
using std::size_t;

/// Whether the engine can read an object where it lies, as an array of `Value`.
template <class Value>
bool is_native(py::handle object) {
  // An array of a subclass, such as a masked one, may not mean what its memory says.
  if (Py_TYPE(object.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
  const auto array = py::reinterpret_borrow<py::array>(object);
  return py::isinstance<py::array_t<Value, py::array::c_style>>(array) &&
         reinterpret_cast<std::uintptr_t>(array.data()) % alignof(Value) == 0;
}

std::vector<size_t> checked_lengths(const Array<std::int64_t>& lengths, size_t n_frames) {
  if (lengths.ndim() != 1) reject("lengths must have one axis, but has ", lengths.ndim());
  std::vector<size_t> checked(static_cast<size_t>(lengths.size()));
  size_t total = 0;
  for (size_t s = 0; s < checked.size(); ++s) {
    const std::int64_t length = lengths.data()[s];
    if (length < 1) reject("lengths[", s, "] is ", length, "; a sequence needs at least one frame");
    checked[s] = static_cast<size_t>(length);
    total += std::min(checked[s], SIZE_MAX - total);
  }
  if (total != n_frames) reject("lengths sums to ", total, ", but data has ", n_frames, " frames");
  return checked;
}

template <class Value>
Sequences view_array(const py::array& array, const std::optional<Array<std::int64_t>>& lengths) {
  const auto* frames = static_cast<const Value*>(array.data());
  const auto extent = [&](py::ssize_t axis) { return static_cast<size_t>(array.shape(axis)); };
  if (array.size() == 0) reject("data is empty: its shape is ", shape_text(array));
  if (array.ndim() == 3) return {frames, std::vector<size_t>(extent(0), extent(1)), extent(2)};
  const size_t n_features = array.ndim() == 1 ? 1 : extent(1);
  if (lengths) return {frames, checked_lengths(*lengths, extent(0)), n_features};
  return {frames, extent(0), n_features};
}

template <class Value>
std::optional<HeldSequences> view_list(const py::tuple& arrays) {
  std::optional<Sequences> view;
  for (size_t s = 0; s < arrays.size(); ++s) {
    const py::handle item = PyTuple_GET_ITEM(arrays.ptr(), static_cast<py::ssize_t>(s));
    if (!is_native<Value>(item)) return std::nullopt;
    const auto array = py::reinterpret_borrow<py::array>(item);
    if (array.ndim() != 1 && array.ndim() != 2) {
      reject("data[", s, "] must have shape (T,) or (T, D), not ", shape_text(array));
    }
    if (array.shape(0) == 0) reject("data[", s, "] is empty; a sequence needs at least one frame");
    const size_t n_features = array.ndim() == 1 ? 1 : static_cast<size_t>(array.shape(1));
    if (!view) view.emplace(n_features);
    if (n_features != view->n_features()) {
      reject("data[", s, "] has ", n_features, " features, but data[0] has ", view->n_features());
    }
    view->add(static_cast<const Value*>(array.data()), static_cast<size_t>(array.shape(0)));
  }
  if (!view) reject("data is empty");
  return HeldSequences{std::move(*view), arrays};
}

}  // namespace

std::optional<Sequences> view_if_native(py::handle data,
                                        const std::optional<Array<std::int64_t>>& lengths) {
  const bool is_double = is_native<double>(data);
  if (!is_double && !is_native<float>(data)) return std::nullopt;
  const auto array = py::reinterpret_borrow<py::array>(data);
  if (array.ndim() < 1 || array.ndim() > 3) {
    reject("data must have shape (T,), (T, D) or (N, T, D), not ", shape_text(array));
  }
  return is_double ? view_array<double>(array, lengths) : view_array<float>(array, lengths);
}

void bind_sequences(py::module_& module) {
  py::class_<HeldSequences>(module, "Sequences")
      .def(
          py::init([](const py::object& frames, const std::optional<Array<std::int64_t>>& lengths) {
            std::optional<Sequences> view = view_if_native(frames, lengths);
            if (!view)
              throw py::type_error("frames must be a C-contiguous float32 or float64 array");
            return HeldSequences{std::move(*view), frames};
          }))
      .def_static("from_list",
                  [](const py::list& list) {
                    const py::tuple arrays(list);
                    const bool is_float32 = !arrays.empty() && is_native<float>(arrays[0]);
                    return is_float32 ? view_list<float>(arrays) : view_list<double>(arrays);
                  })
      .def("offset", [](const HeldSequences& s,
                        size_t i) { return s.view.offset(std::min(i, s.view.size())); })
      .def_property_readonly("n_sequences", [](const HeldSequences& s) { return s.view.size(); })
      .def_property_readonly("n_frames", [](const HeldSequences& s) { return s.view.n_frames(); })
      .def_property_readonly("n_features",
                             [](const HeldSequences& s) { return s.view.n_features(); })
      .def_property_readonly("lengths", [](const HeldSequences& s) {
        Array<std::int64_t> lengths(static_cast<py::ssize_t>(s.view.size()));
        std::int64_t* out = lengths.mutable_data();
        for (size_t i = 0; i < s.view.size(); ++i)
          out[i] = static_cast<std::int64_t>(s.view.length(i));
        return lengths;
      });
}

}  // namespace mhmm::bindings
