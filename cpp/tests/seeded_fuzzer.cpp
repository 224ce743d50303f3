// Drives a libFuzzer target with any compiler, on the same inputs every time.
//
//     fuzz_target N_RUNS [FILE]
//
// The inputs are random bytes or, if a file is given, copies of it with a few edits.
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

std::string edited(std::string text, std::mt19937& random) {
  constexpr std::string_view letters = "0123456789e-.,:[]{}\"\\ \xff";
  for (std::size_t n = 1 + random() % 3; n > 0 && !text.empty(); --n) {
    const std::size_t at = random() % text.size();
    const std::size_t count = random() % 3 == 0 ? random() % 40 : random() % 2;
    const std::size_t source = random() % text.size();
    text.replace(at, count,
                 random() % 4 == 0 ? text.substr(source, count)
                                   : std::string(1, letters[source % letters.size()]));
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  check(argc == 2 || argc == 3, "the arguments are N_RUNS [FILE]");
  std::string original;
  if (argc == 3) {
    std::ifstream file(argv[2], std::ios::binary);
    original.assign(std::istreambuf_iterator<char>(file), {});
    check(!original.empty(), "the file can be read");
  }
  const std::size_t n_runs = std::stoul(argv[1]);
  for (unsigned run = 0; run < n_runs; ++run) {
    std::mt19937 random(run);
    const std::string text = edited(original, random);
    std::vector<std::uint8_t> input(text.begin(), text.end());
    while (original.empty() && input.size() < 2048) input.push_back(random() % 256);
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
