#include <pybind11/stl/filesystem.h>

#include <filesystem>

#include "bindings.hpp"

// NOLINTNEXTLINE: the macro's own code
PYBIND11_MODULE(_core, module) {
  namespace py = pybind11;
  using mhmm::Options;
  using mhmm::Precision;

  py::register_exception<mhmm::CollapseError>(module, "CollapseError", PyExc_ValueError);
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11's signature
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const std::filesystem::filesystem_error& error) {
      const auto arguments =
          py::make_tuple(error.code().default_error_condition().value(), error.code().message(),
                         py::str(py::cast(error.path1())));
      py::set_error(PyExc_OSError, arguments);
    }
  });

  py::class_<Options>(module, "Options").def(py::init([](int threads, bool float32) {
    return Options{threads, float32 ? Precision::float32 : Precision::float64, {}};
  }));
  module.def("default_threads", mhmm::default_threads,
             "The number of threads that calls use by default.");
  module.def("instruction_set", mhmm::instruction_set,
             "The kernels in use: 'avx512', 'avx2' or 'baseline'. MHMM_ISA can force a lower set.");

  mhmm::bindings::bind_sequences(module);
  mhmm::bindings::bind_model(module);
  mhmm::bindings::bind_statistics(module);
  mhmm::bindings::bind_inference(module);
  mhmm::bindings::bind_stream(module);
  mhmm::bindings::bind_training(module);
}
