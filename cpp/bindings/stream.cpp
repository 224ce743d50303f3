#include "mhmm/stream.hpp"

#include <algorithm>

#include "bindings.hpp"
#include "message.hpp"

namespace mhmm::bindings {
namespace {

using std::size_t;

/// Longer pushes let other Python threads run.
constexpr size_t most_steps_with_gil = 256;

class HeldStream {
 public:
  explicit HeldStream(Stream stream) : stream_(std::move(stream)) {}

  /// The stream, unless another thread is in the middle of a push.
  Stream& idle() {
    if (busy_) throw std::runtime_error("this stream is in use by another thread");
    return stream_;
  }

  Array<double> push(const Array<double>& frames) {
    const size_t n_features = idle().model().n_features();
    const size_t n_states = stream_.model().n_states();
    const auto size = static_cast<size_t>(frames.size());
    const bool one = frames.ndim() <= 1 && size == n_features;
    const bool rows = frames.ndim() == 2 && static_cast<size_t>(frames.shape(1)) == n_features;
    if (!one && !rows && (frames.ndim() != 1 || (n_features != 1 && size != 0))) {
      detail::reject("frames has shape ", shape_text(frames), ", but the model has ", n_features,
                     " features; give one (D,) frame or (n, D) frames");
    }
    const size_t count = size / n_features;
    const size_t n_rows = count - std::min(count, stream_.lag() - stream_.n_pending());
    Array<double> out = one && n_rows == 1 ? Array<double>(static_cast<py::ssize_t>(n_states))
                                           : Array<double>(Shape{n_rows, n_states});
    scores_.resize(count);
    const double* values = frames.data();
    double* probabilities = out.mutable_data();
    if (count <= 1 || count * (stream_.lag() + 1) <= most_steps_with_gil) {
      stream_.push(values, count, probabilities, scores_.data());
      return out;
    }
    busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> done(&busy_, [](bool* busy) { *busy = false; });
    const std::vector<double> before = stream_.state();
    try {
      without_gil({}, [&](const Options& o) {
        stream_.push(values, count, probabilities, scores_.data(), o);
      });
    } catch (const py::error_already_set&) {  // the rows are lost, so the frames must not count
      stream_ = Stream::resume(stream_.model(), before);
      scores_.clear();
      throw;
    }
    return out;
  }

  Array<double> flush() {
    Array<double> out(Shape{idle().n_pending(), stream_.model().n_states()});
    stream_.flush(out.mutable_data());
    return out;
  }

  Array<double> frame_scores() {
    idle();
    return to_array(scores_, {scores_.size()});
  }

 private:
  Stream stream_;
  std::vector<double> scores_;
  bool busy_ = false;  ///< guarded by the GIL
};

}  // namespace

void bind_stream(py::module_& module) {
  py::class_<HeldStream>(module, "Stream")
      .def(py::init([](const Model& model, size_t lag) { return HeldStream(Stream(model, lag)); }))
      .def_static("resume",
                  [](const Model& model, const Array<double>& state) {
                    return HeldStream(Stream::resume(model, to_vector(state)));
                  })
      .def("push", &HeldStream::push)
      .def("flush", &HeldStream::flush)
      .def("reset", [](HeldStream& s) { s.idle().reset(); })
      .def("state",
           [](HeldStream& s) {
             std::vector<double> state = s.idle().state();
             const size_t size = state.size();
             return to_array(std::move(state), {size});
           })
      .def_property_readonly("lag", [](HeldStream& s) { return s.idle().lag(); })
      .def_property_readonly("n_frames", [](HeldStream& s) { return s.idle().n_frames(); })
      .def_property_readonly("log_likelihood",
                             [](HeldStream& s) { return s.idle().log_likelihood(); })
      .def_property_readonly("frame_scores", &HeldStream::frame_scores);
}

}  // namespace mhmm::bindings
