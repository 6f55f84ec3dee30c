// Every architecture that has a table, oldest first.
#pragma once

#include "ada.hpp"
#include "ampere.hpp"
#include "blackwell.hpp"
#include "hopper.hpp"
#include "rtx_blackwell.hpp"
#include "table.hpp"
#include "turing.hpp"
#include "volta.hpp"

namespace tcemu::detail::tables {

inline constexpr Architecture architectures[] = {
    volta::architecture,  turing::architecture,    ampere::architecture,        ada::architecture,
    hopper::architecture, blackwell::architecture, rtx_blackwell::architecture,
};

}  // namespace tcemu::detail::tables
