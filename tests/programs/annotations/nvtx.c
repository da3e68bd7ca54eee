// Every way to name and to end a range. It prints what NVTX returns, which a tool must not change.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *finish(void *range) {
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    printf("%d\n", nvtxRangePushA("outer"));
    for (int step = 0; step < 3; step++) {
        nvtxRangePushW(L"wid\u00e9");
        nvtxDomainRangePushEx(domain, &event);
        nvtxMarkA("mark");
        nvtxDomainRangePop(domain);
        // Its own stack is empty now.
        nvtxDomainRangePop(domain);
        nvtxRangePop();
    }
    nvtxRangeId_t first = nvtxRangeStartA("first"), second = nvtxRangeStartA("second");
    usleep(20000);
    nvtxRangeEnd(first);
    pthread_t thread;
    pthread_create(&thread, NULL, finish, &second);
    pthread_join(thread, NULL);
    printf("%d\n", nvtxRangePop());
}
