/* The host's library: the registry, and the plugin that loads the one named by RAJA_PLUGINS. */
#include <RAJA/RAJA.hpp>
#include <cstdlib>
#include <dlfcn.h>
#include <memory>

namespace RAJA {
namespace util {

std::vector<PluginStrategy *> &PluginRegistry::all() {
    static std::vector<PluginStrategy *> plugins;
    return plugins;
}

struct Loader : PluginStrategy {
    Loader() {
        const char *path = std::getenv("RAJA_PLUGINS");
#ifdef HOST_IS_OLD
        const char *entry = "getPlugin";
#else
        const char *entry = "RAJAGetPlugin";
#endif
        if (path)
            loaded.emplace_back(reinterpret_cast<PluginStrategy *(*)()>(dlsym(dlopen(path, RTLD_NOW | RTLD_GLOBAL), entry))());
    }
#define PASS_ON(hook)                                  \
    void hook(const PluginContext &context) override { \
        for (auto &plugin : loaded)                    \
            plugin->hook(context);                     \
    }
    PASS_ON(preCapture)
    PASS_ON(postCapture)
    PASS_ON(preLaunch)
    PASS_ON(postLaunch)

    std::vector<std::unique_ptr<PluginStrategy>> loaded;
};

static PluginRegistry::add<Loader> loader("Loader", "");

} // namespace util
} // namespace RAJA
