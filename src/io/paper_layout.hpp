// The recordings of Khattak and Mikaitis (arXiv 2512.07004) as they publish them: a folder for each
// GPU and input format, with a_GPU_FORMAT.txt, b_GPU_FORMAT.txt, c_GPU_fp32.txt and
// d_GPU_RESULT.txt.
#pragma once

#include <filesystem>

#include "io/vector_set.hpp"

namespace tcemu::detail {

/// Whether the name is that of a d file. Each stands for one set.
bool is_paper_result(const std::filesystem::path& path);

/// Reads a d file with the inputs beside it. Errors name the file at fault.
VectorSet read_paper_set(const std::filesystem::path& d_path);

}  // namespace tcemu::detail
