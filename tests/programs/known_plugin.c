/* Built twice, with another name and frame size each time, but to the same length. */
void PLUGIN(void (*callback)(void));

void PLUGIN(void (*callback)(void))
{
    char padding[PADDING];
    __asm__ volatile("" ::"r"(padding) : "memory");
    callback();
    __asm__ volatile("");
}
