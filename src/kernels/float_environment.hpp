#pragma once

#include <cfenv>

namespace tcemu::detail {

/// Gives this thread another floating-point environment until the end of the scope. The default
/// one rounds to nearest, keeps subnormals and traps nothing.
///
/// Compilers may move arithmetic across such a change, so the arithmetic that depends on it sits
/// behind a call that they cannot inline.
class FloatEnvironment {
 public:
  explicit FloatEnvironment(const std::fenv_t* wanted = FE_DFL_ENV) {
    std::fegetenv(&saved_);
    std::fesetenv(wanted);
  }
  ~FloatEnvironment() { std::fesetenv(&saved_); }

  FloatEnvironment(const FloatEnvironment&) = delete;
  FloatEnvironment& operator=(const FloatEnvironment&) = delete;

  const std::fenv_t* saved() const { return &saved_; }

 private:
  std::fenv_t saved_{};
};

}  // namespace tcemu::detail
