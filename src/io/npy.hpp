// NumPy's .npy files, versions 1 to 3. The format is described in numpy.lib.format.
#pragma once

#include <filesystem>

#include "io/input_file.hpp"
#include "io/stored_array.hpp"

namespace tcemu::detail {

bool starts_like_npy(InputFile& file);

/// Reads the header, and checks it against the file's size before anything is allocated.
StoredArray find_npy_array(InputFile& file);

/// As unsigned integers with `bits`. Otherwise as floats: f32 for the formats that NumPy lacks.
void write_npy(const std::filesystem::path& path, const Array& array, bool bits);

}  // namespace tcemu::detail
