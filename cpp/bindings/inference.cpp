#include "mhmm/inference.hpp"

#include <string_view>

#include "bindings.hpp"
#include "message.hpp"
#include "mhmm/sampling.hpp"

namespace mhmm::bindings {
namespace {

using std::size_t;

/// Results go straight into NumPy's memory, which each thread is the first to touch.
template <class Value>
Array<Value> empty(size_t size) {
  return Array<Value>(static_cast<py::ssize_t>(size));
}

Array<double> score_view(const Model& model, const Sequences& data, const Options& options) {
  Array<double> scores = empty<double>(data.size());
  const Outputs outputs{scores.mutable_data()};
  without_gil(options, [&](const Options& o) { infer(model, data, outputs, o); });
  return scores;
}

template <class Source>
py::tuple decode_view(const Source& source, const Sequences& data, const Options& options) {
  Array<std::int64_t> states = empty<std::int64_t>(data.n_frames());
  Array<double> log_prob = empty<double>(data.size());
  std::int64_t* path = states.mutable_data();
  double* scores = log_prob.mutable_data();
  without_gil(options, [&](const Options& o) { decode_into(source, data, path, scores, o); });
  return py::make_tuple(states, log_prob);
}

template <class Source>
py::tuple decode_held(const Source& source, const HeldSequences& data, const Options& options) {
  return decode_view(source, data.view, options);
}

Array<double> per_frame(const Model& model, const HeldSequences& data, std::string_view what,
                        const Options& options) {
  Shape shape{data.view.n_frames(), model.n_states(), model.n_mix()};
  const bool by_component = what == "component_posteriors" || what == "log_densities";
  shape.resize(what == "frame_scores" ? 1 : (by_component ? 3 : 2));
  Array<double> result(shape);
  double* values = result.mutable_data();
  const auto if_named = [&](std::string_view name) { return what == name ? values : nullptr; };
  without_gil(options, [&](const Options& o) {
    if (what == "log_densities" || what == "state_log_densities") {
      log_densities_into(model, data.view, if_named("log_densities"),
                         if_named("state_log_densities"), o);
    } else {
      infer(model, data.view,
            {nullptr, if_named("frame_scores"), if_named("filter"), if_named("posteriors"),
             if_named("component_posteriors")},
            o);
    }
  });
  return result;
}

/// (log-likelihoods, posteriors), with the filter between them if it is asked for.
template <bool WithFilter, class Source>
py::tuple smooth(const Source& source, const HeldSequences& data, const Options& options) {
  const Shape shape{data.view.n_frames(), source.n_states()};
  Array<double> scores = empty<double>(data.view.size());
  Array<double> filtered(WithFilter ? shape : Shape{0});
  Array<double> smoothed(shape);
  const Outputs outputs{scores.mutable_data(), nullptr,
                        WithFilter ? filtered.mutable_data() : nullptr, smoothed.mutable_data()};
  without_gil(options, [&](const Options& o) { infer(source, data.view, outputs, o); });
  if (WithFilter) return py::make_tuple(scores, filtered, smoothed);
  return py::make_tuple(scores, smoothed);
}

void bind_chain(py::module_& module) {
  py::class_<Chain>(module, "Chain")
      .def(py::init([](const Array<double>& start, const Array<double>& transitions,
                       const std::optional<Array<double>>& end) {
        const auto n = static_cast<size_t>(start.size());
        check_shape("start", start, {n}, "(Q,)");
        check_shape("transitions", transitions, {n, n}, "(Q, Q)");
        if (end) check_shape("end", *end, {n}, "(Q,)");
        return Chain(to_vector(start), to_vector(transitions),
                     end ? to_vector(*end) : std::vector<double>());
      }))
      .def("smooth", smooth<true, Chain>)
      .def("decode", decode_held<Chain>)
      .def("messages", [](const Chain& chain, const Array<double>& table) {
        const size_t n = chain.n_states();
        const size_t n_frames = table.ndim() > 0 ? static_cast<size_t>(table.shape(0)) : 1;
        check_shape("log_densities", table, {n_frames, n}, "(T, Q)");
        const double* values = table.data();
        Messages m =
            without_gil({}, [&](const Options&) { return messages(chain, values, n_frames); });
        return py::make_tuple(to_array(std::move(m.backward), {n_frames, n}),
                              to_array(std::move(m.pairs), {n_frames - 1, n, n}));
      });
}

void bind_sampling(py::module_& module) {
  module.def("sample", [](const Model& model, const std::vector<size_t>& lengths,
                          std::uint64_t seed, const Options& options) {
    Sample drawn =
        without_gil(options, [&](const Options& o) { return sample(model, lengths, seed, o); });
    const size_t n_frames = drawn.states.size();
    return py::make_tuple(to_array(std::move(drawn.frames), {n_frames, model.n_features()}),
                          to_array(std::move(drawn.states), {n_frames}),
                          to_array(std::move(drawn.components), {n_frames}));
  });
  module.def("sample_paths", [](const Model& model, const HeldSequences& data, size_t n_paths,
                                std::uint64_t seed, const Options& options) {
    const auto draw = [&](const Options& o) {
      return sample_paths(model, data.view, n_paths, seed, o);
    };
    return to_array(without_gil(options, draw), {data.view.n_frames(), n_paths});
  });
  module.def("forecast", [](const Model& model, const HeldSequences& data, size_t steps,
                            const Options& options) {
    Forecast f = without_gil(
        options, [&](const Options& o) { return forecast(model, data.view, steps, o); });
    const size_t n = data.view.size();
    const size_t width = model.n_features();
    return py::make_tuple(to_array(std::move(f.states), {n, steps, model.n_states()}),
                          to_array(std::move(f.mean), {n, steps, width}),
                          to_array(std::move(f.covariance), {n, steps, width, width}));
  });
  module.def("stationary", [](const Model& model) {
    return to_array(without_gil({}, [&](const Options&) { return stationary(model); }),
                    {model.n_states()});
  });
}

}  // namespace

void bind_inference(py::module_& module) {
  module.def("score", [](const Model& model, const HeldSequences& data, const Options& options) {
    return score_view(model, data.view, options);
  });
  module.def("score_all", [](const std::vector<Model>& models, const HeldSequences& data,
                             const Options& options) {
    const auto run = [&](const Options& o) { return score_all(models, data.view, o); };
    return to_array(without_gil(options, run), {data.view.size(), models.size()});
  });
  module.def("decode", decode_held<Model>);
  module.def("per_frame", per_frame);
  module.def("score_samples", smooth<false, Model>);
  bind_chain(module);
  bind_sampling(module);
}

}  // namespace mhmm::bindings
