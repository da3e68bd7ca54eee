#ifdef __cplusplus
extern "C" {
#endif
/* Nonzero while recording. Read-only. */
extern int laggard_enabled;
#ifdef __cplusplus
}
#endif

/* Skips the PLT, which would cost a jump for each event. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define LAGGARD_DIRECT_(function) extern __typeof__(function) function __attribute__((noplt))
LAGGARD_DIRECT_(laggard_begin_literal);
LAGGARD_DIRECT_(laggard_end_literal);
#undef LAGGARD_DIRECT_
#endif
#endif

/* Without this, GCC warns of an array that is named before it is initialised. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__) && !defined(__INTEL_COMPILER) && !defined(__NVCOMPILER)
extern __typeof__(laggard_track) laggard_track __attribute__((access(none, 2)));
extern __typeof__(laggard_untrack) laggard_untrack __attribute__((access(none, 1)));
extern __typeof__(laggard_access) laggard_access __attribute__((access(none, 1)));
#endif

#define LAGGARD_LITERAL_(function, name)        \
    do {                                        \
        static uint32_t laggard_cache_;         \
        if (laggard_enabled)                    \
            function(&laggard_cache_, "" name); \
    } while (0)

/* Begin and end a region whose name is a string literal. Disabled, each is one inline test. */
#define LAGGARD_BEGIN(name) LAGGARD_LITERAL_(laggard_begin_literal, name)
#define LAGGARD_END(name) LAGGARD_LITERAL_(laggard_end_literal, name)

#if defined(__cplusplus) && __cplusplus >= 201103L
#include <string>

namespace laggard {

/* A region that lasts as long as this object. The name is copied. */
class Scope {
  public:
    explicit Scope(const char *name) : began_(laggard_enabled != 0) {
        if (began_) {
            name_ = name ? name : "(null)";
            laggard_begin(name_.c_str());
        }
    }
    explicit Scope(const std::string &name) : Scope(name.c_str()) {}
    ~Scope() {
        if (began_)
            laggard_end(name_.c_str());
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    bool began_;
    std::string name_;
};

/* What LAGGARD_SCOPE declares. */
class LiteralScope {
  public:
    LiteralScope(uint32_t *cache, const char *name) : cache_(cache), name_(name) {
        if (laggard_enabled)
            laggard_begin_literal(cache_, name_);
    }
    ~LiteralScope() {
        if (laggard_enabled)
            laggard_end_literal(cache_, name_);
    }
    LiteralScope(const LiteralScope &) = delete;
    LiteralScope &operator=(const LiteralScope &) = delete;

  private:
    uint32_t *cache_;
    const char *name_;
};

} // namespace laggard

#define LAGGARD_JOIN_(a, b) a##b
#define LAGGARD_SCOPE_(name, id)                       \
    static uint32_t LAGGARD_JOIN_(laggard_cache_, id); \
    ::laggard::LiteralScope LAGGARD_JOIN_(laggard_scope_, id)(&LAGGARD_JOIN_(laggard_cache_, id), "" name)

/* A region from here to the end of the block, as fast as LAGGARD_BEGIN. The name is a literal. */
#define LAGGARD_SCOPE(name) LAGGARD_SCOPE_(name, __COUNTER__)
#endif

#endif /* LAGGARD_H */
