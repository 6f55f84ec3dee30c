// Feature tests in the manner of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores"
// (arXiv 2512.07004): a few terms, placed so that one property of the hardware decides the result.
// The paper gives one input for each property. These draw places, exponents and low bits at random,
// so that they serve any formats and any parameters.
#pragma once

#include "conformance/generators.hpp"
#include "conformance/record_builder.hpp"

namespace tcemu::detail {

/// For the families from Family::guard_bits on.
Record draw_feature_test(RecordBuilder builder, Family family);

}  // namespace tcemu::detail
