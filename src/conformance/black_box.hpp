// An instruction that can be run but not looked into.
#pragma once

#include <functional>
#include <span>

#include "io/vector_set.hpp"

namespace tcemu::detail {

/// Sets d in every record. Records may differ in length.
using BlackBox = std::function<void(std::span<Record>)>;

/// A black box that holds a model.
BlackBox box_of(const Model& model);

/// Simplifies a record on which the box and the model disagree, for as long as they still do. In
/// what is returned no single product, scale, c or fraction bit can go. Its d is the box's.
Record shrink(const BlackBox& box, const Model& model, Record record);

}  // namespace tcemu::detail
