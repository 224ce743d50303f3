// The exceptions that mhmm throws. It never aborts and never prints.
#pragma once

#include <stdexcept>

namespace mhmm {

/// A bad argument or a damaged model file. The message names the argument and the cause.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// An update without safeguards gave a covariance that is not positive definite.
class CollapseError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `Options::interrupted` returned true.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace mhmm
