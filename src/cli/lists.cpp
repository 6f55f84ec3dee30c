#include "cli/lists.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "io/input_file.hpp"
#include "io/numbers.hpp"
#include "tcemu/convert.hpp"
#include "text.hpp"

namespace tcemu::cli {
namespace {

using detail::concat;
using detail::fail;

std::vector<std::string_view> split_list(const char* flag, std::string_view text) {
  text = detail::trim(text);
  if (text.starts_with('[') && text.ends_with(']')) {
    text = detail::trim(text.substr(1, text.size() - 2));
  }
  std::vector<std::string_view> items;
  for (std::size_t start = 0; start < text.size() || items.empty();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const auto words = detail::split_words(text.substr(start, end - start), " \t\r\n");
    if (words.empty()) {
      fail(flag, ": item ", items.size() + 1, " is empty");
    }
    items.insert(items.end(), words.begin(), words.end());
    start = end + 1;
  }
  return items;
}

}  // namespace

std::vector<Bits> read_list(const char* flag, std::string_view text,
                            const detail::Conversion& conversion) {
  std::vector<Bits> codes;
  std::string first_change;
  std::size_t changed = 0;
  for (const std::string_view item : split_list(flag, text)) {
    const std::string place = concat(flag, ": item ", codes.size() + 1);
    const auto fitted =
        detail::at_place(place, [&] { return detail::parse_number(item, conversion); });
    if (fitted.changed && changed++ == 0) {
      first_change =
          concat(place, ": ", item, " is not exact in ", conversion.to, " and was rounded to ",
                 detail::format_value(to_double(fitted.bits, conversion.to)), " (",
                 detail::format_bits(fitted.bits, conversion.to), ")");
    }
    codes.push_back(fitted.bits);
  }
  if (changed > 1) {
    first_change += concat("; ", changed - 1, " more changed too");
  }
  if (changed > 0) {
    note(first_change);
  }
  return codes;
}

Bits read_value(const char* flag, std::string_view text, const detail::Conversion& conversion) {
  const std::vector<Bits> codes = read_list(flag, text, conversion);
  if (codes.size() != 1) {
    fail(flag, " takes one value, not ", codes.size());
  }
  return codes[0];
}

}  // namespace tcemu::cli
