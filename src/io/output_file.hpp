#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace tcemu::detail {

/// Throws Error if write_file() is bound to fail, so that no long run is wasted.
void check_writable(const std::filesystem::path& path);

/// Writes the parts beside `path` and then renames them onto it, so that a failure or an
/// interruption leaves an existing file intact. Devices and pipes are written directly.
void write_file(const std::filesystem::path& path, std::span<const std::string_view> parts);

}  // namespace tcemu::detail
