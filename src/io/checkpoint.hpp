// Quantised layers in safetensors files: ours, and those of the common checkpoint conventions.
#pragma once

#include <string>
#include <string_view>

#include "io/safetensors.hpp"
#include "tcemu/quantize.hpp"

namespace tcemu::detail {

/// The tensor that a name means: itself, or the weight of the layer with that name. An empty name
/// means the file's only one, not counting scales.
std::string resolve_tensor(const SafetensorsHeader& header, std::string_view name);

/// Whether the tensor holds codes and has scales beside it.
bool is_quantized(const SafetensorsHeader& header, const std::string& name);

QuantizedTensor load_quantized(InputFile& file, const SafetensorsHeader& header,
                               const std::string& name);

}  // namespace tcemu::detail
