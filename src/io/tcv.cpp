#include "io/tcv.hpp"

#include <algorithm>
#include <set>

#include "io/input_file.hpp"
#include "io/numbers.hpp"
#include "text.hpp"

namespace tcemu::detail {
namespace {

constexpr std::size_t tcv_version = 1;

int parse_length(std::string_view key, std::string_view value) {
  const std::size_t length = parse_count(value).value_or(0);
  if (length < 1 || length > max_k) {
    fail(key, " is ", quote(value), " but must be a number from 1 to ", max_k);
  }
  return static_cast<int>(length);
}

/// Returns false if the key is not one that the format defines.
bool set_key(VectorSet& set, const std::string& key, std::string_view value) {
  Query& query = set.query;
  if (key == "tcemu-vectors") {
    if (parse_count(value) != tcv_version) {
      fail("the version is ", quote(value), ", but this tcemu reads version ", tcv_version);
    }
  } else if (key == "gpu") {
    set.gpu = value;
  } else if (key == "instruction") {
    query.instruction = from_name<Instruction>(value);
  } else if (key == "k") {
    query.k = parse_length(key, value);
  } else if (key == "a") {
    query.a = from_name<Format>(value);
  } else if (key == "b" || key == "c" || key == "d") {
    (key == "b" ? query.b : key == "c" ? query.c : query.acc) = from_name<Format>(value);
  } else if (key == "scale") {
    query.scale = from_name<Format>(value);
  } else if (key == "scale-block") {
    query.scale_block = parse_length(key, value);
  } else {
    return false;
  }
  return true;
}

void check_header(const std::set<std::string>& keys) {
  for (const char* key : {"tcemu-vectors", "gpu", "instruction", "k", "a", "b", "c", "d"}) {
    if (!keys.contains(key)) {
      fail("the header has no '", key, ":' line");
    }
  }
  if (keys.contains("scale") != keys.contains("scale-block")) {
    fail("the header must have both 'scale:' and 'scale-block:', or neither");
  }
}

std::vector<Bits> parse_field(const char* what, std::string_view field, Format format) {
  const auto digits = static_cast<std::size_t>(hex_digits(format));
  if (field.size() % digits != 0) {
    fail(what, " has ", field.size(), " hex digits, but each ", format, " takes ", digits);
  }
  std::vector<Bits> codes(field.size() / digits);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const std::string_view text = field.substr(i * digits, digits);
    const std::optional<Bits> code = parse_digits(text, 16);
    if (!code || !is_pattern(*code, format)) {
      fail(what, "[", i, "] is ", quote(text), ", which is no ", format, " bit pattern in hex");
    }
    codes[i] = *code;
  }
  return codes;
}

Bits parse_single(const char* what, std::string_view field, Format format) {
  const std::vector<Bits> codes = parse_field(what, field, format);
  if (codes.size() != 1) {
    fail(what, " must be one ", format, ", of ", hex_digits(format), " hex digits");
  }
  return codes[0];
}

Record parse_record(std::string_view line, const Query& query) {
  const std::vector<std::string_view> fields = split_words(line);
  const std::size_t count = query.scale ? 6 : 4;
  if (fields.size() != count) {
    fail("a record has the ", count, " fields ",
         query.scale ? "a b scale_a scale_b c d" : "a b c d", ", but this has ", fields.size());
  }
  Record record;
  record.a = parse_field("a", fields[0], *query.a);
  record.b = parse_field("b", fields[1], *query.b);
  if (record.a.size() != record.b.size()) {
    fail("a has ", record.a.size(), " values but b has ", record.b.size());
  }
  if (query.scale) {
    record.scale_a = parse_field("scale_a", fields[2], *query.scale);
    record.scale_b = parse_field("scale_b", fields[3], *query.scale);
    const auto needed = ceil_div(record.a.size(), static_cast<std::size_t>(*query.scale_block));
    if (record.scale_a.size() != needed || record.scale_b.size() != needed) {
      fail(record.a.size(), " values need ", needed, " scales on each side, not ",
           record.scale_a.size(), " and ", record.scale_b.size());
    }
  }
  record.c = parse_single("c", fields[count - 2], *query.c);
  record.d = parse_single("d", fields[count - 1], *query.acc);
  return record;
}

}  // namespace

VectorSet parse_tcv(std::string_view text) {
  VectorSet set;
  std::set<std::string> keys;
  std::size_t number = 0;
  for (const std::string_view whole : split_lines(text)) {
    ++number;
    const std::string_view line = trim(whole.substr(0, whole.find('#')));
    if (line.empty()) {
      continue;
    }
    at_place("line " + std::to_string(number), [&] {
      const std::size_t colon = line.find(':');
      if (colon == std::string_view::npos) {
        if (set.records.empty()) {
          check_header(keys);
        }
        set.records.push_back(parse_record(line, set.query));
        set.records.back().line = number;
        return;
      }
      if (!set.records.empty()) {
        fail("a header line comes after the first record");
      }
      const std::string key = plain_key(line.substr(0, colon));
      const std::string_view value = trim(line.substr(colon + 1));
      if (!set_key(set, key, value)) {
        set.notes.emplace_back(trim(line.substr(0, colon)), value);
      } else if (!keys.insert(key).second) {
        fail("'", key, ":' is given twice");
      }
    });
  }
  check_header(keys);
  if (set.records.empty()) {
    fail("has no records");
  }
  return set;
}

}  // namespace tcemu::detail
