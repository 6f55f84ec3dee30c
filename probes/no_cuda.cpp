// Takes the place of the files that need the CUDA Toolkit.
#include "device.hpp"

namespace tcemu::detail {

std::unique_ptr<Device> open_gpu(int /*index*/) {
  throw DeviceError(
      "this tcemu was built without CUDA; build it again with nvcc 12 or later on PATH");
}

}  // namespace tcemu::detail
