#include "gil.hpp"

#include <chrono>
#include <thread>

namespace mhmm::bindings {

bool ReleasedGil::interrupted() {
  take();
  const bool raised = PyErr_CheckSignals() != 0;
  state_ = PyEval_SaveThread();
  return raised;
}

// Once the interpreter is shutting down, Python before 3.14 ends a daemon thread that asks for the
// GIL by unwinding its stack, which aborts the process. The thread sleeps instead, as in 3.14.
#ifdef __GNUC__
[[gnu::noinline]]
#endif
void ReleasedGil::take() {
  struct Sleeper {  // NOLINT(*-special-member-functions)
    bool unwinding = true;
    ~Sleeper() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sleeper;
  PyEval_RestoreThread(state_);
  sleeper.unwinding = false;
}

}  // namespace mhmm::bindings
