// Numbers that are typed on the command line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/elementwise.hpp"

namespace tcemu::cli {

/// Parses lists, and keeps what is to be said about values that changed until the run is sure.
class ListReader {
 public:
  /// Items are separated by commas or spaces.
  std::vector<Bits> list(const char* flag, std::string_view text,
                         const detail::Conversion& conversion);
  Bits single(const char* flag, std::string_view text, const detail::Conversion& conversion);

  void report_changes() const;

 private:
  std::vector<std::string> changes_;
};

}  // namespace tcemu::cli
