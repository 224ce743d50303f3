// Any bytes are refused with InputError, or give a model that works and survives a round trip.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <mhmm/mhmm.hpp>
#include <optional>
#include <string>
#include <vector>

#include "check.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<mhmm::Model> model;
  try {
    model = mhmm::from_json({reinterpret_cast<const char*>(data), size});
  } catch (const mhmm::InputError& error) {
    check(std::string(error.what()).size() < 1000, "a message is short");
    return 0;
  }
  const std::string text = mhmm::to_json(*model);
  check(mhmm::to_json(mhmm::from_json(text)) == text, "a round trip is exact");
  const std::vector<double> frames(3 * model->n_features(), 0.5);
  const mhmm::Sequences sequence(frames.data(), 3, model->n_features());
  check(!std::isnan(mhmm::score(*model, sequence)[0]), "a loaded model gives a score");
  return 0;
}
